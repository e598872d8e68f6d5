"""The allow-list, and its use: which spans may hold text, and what may stay on them."""
