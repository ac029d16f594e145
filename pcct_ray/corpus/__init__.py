"""Reading the input: files give rows, rows give records, and records give segments."""
