"""Reading the columns of groups, dates and ratings."""
