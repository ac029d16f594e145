"""Reading the category names and the labelled texts that a user gives."""
