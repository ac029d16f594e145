"""Teachers, which turn a sample of texts into soft labels."""
