"""Items as digests: the hash layout, one item, the chain of them, and the memo in front."""
