"""A large model behind an OpenAI-compatible server."""
