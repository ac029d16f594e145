"""Reading lists of entities, and finding where texts name them."""
