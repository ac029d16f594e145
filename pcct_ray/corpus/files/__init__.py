"""Finding the files of an input, and reading their bytes and lines."""
