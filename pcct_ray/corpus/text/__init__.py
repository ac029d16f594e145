"""Cleaning, splitting and masking texts, and detecting their language."""
