"""The HTML page, made from a finished folder in one pass and in bounded memory."""
