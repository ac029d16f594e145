"""Finding what a corpus is about without being told: its categories, and the themes within them."""
