"""Statistics over a finished job's tables."""
