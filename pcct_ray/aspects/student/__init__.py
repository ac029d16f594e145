"""The small network that learns from a teacher and labels the corpus."""
