"""MultiSentPref, the published method of finding preferences."""
