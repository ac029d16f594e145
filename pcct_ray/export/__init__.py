"""Results as CSV or xlsx."""
