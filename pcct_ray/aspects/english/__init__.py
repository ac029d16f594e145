"""The English that the local models are given, and the English grammar that is looked for. None names a domain."""
