"""Which of two things a writer prefers: mentions, the cross-encoder, MultiSentPref and rankings."""
