"""The HTML page and the spreadsheet exports."""
