"""Turn span files into calls.

Read `loader.py` first. It gets lines from `files.py`, and has each section of a file parsed.
"""
