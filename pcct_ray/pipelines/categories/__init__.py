"""The jobs that learn categories, label with them, and propose them. Each lists its stages in `run_stages`."""
