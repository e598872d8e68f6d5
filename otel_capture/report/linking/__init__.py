"""Find each call's parent, also when another process made that call, and judge the cache again.

Read `links.py` first.
"""
