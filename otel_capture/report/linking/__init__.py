"""Find each call's parent, also when another process made that call, and judge the cache again.

A process records a parent only among the calls that it saw itself. The report sees the spans of all
processes, and matches their digests; we call that the *join*. Read `links.py` first.
"""
