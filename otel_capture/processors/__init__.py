"""The span processors, one to a file, and the code that they share.

Read `base.py` first. When a span ends, it has `reading.py` find the model call and `filtering.py` remove the
text. Then each processor writes its own attributes.
"""
