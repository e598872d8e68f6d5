"""Decide which spans may hold text, and what may stay on them.

Read `scrub.py` first. It applies the tables in `allowlist.py`, and removes whatever they do not list.
`recognition.py` decides which spans get that treatment. All others lose only what `quotes.py` finds.
"""
