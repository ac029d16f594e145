"""The teachers and the default model, which say which side of a pair a text prefers."""
