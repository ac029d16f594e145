"""The output folder: its record, parts, lock and storage."""
