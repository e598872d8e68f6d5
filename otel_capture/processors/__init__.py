"""The span processors, one to a file, and what they share."""
