"""Loading, tokenising, batching, precision and training: what every network here runs on."""
