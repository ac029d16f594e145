"""Files to records to segments."""
