"""The page on which a person teaches the model and checks it, and its server."""
