"""Reading each format as a stream of rows."""
