"""Tokenising, batching by length, and running models on the device that is there."""
