"""What a report says: its sentences, warnings, quotes and themes."""
