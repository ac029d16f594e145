"""The jobs that learn which of two things a writer prefers, and that label pairs."""
