"""Counting the records, and estimating rates and effects on the rating."""
