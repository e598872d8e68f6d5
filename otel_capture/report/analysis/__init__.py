"""Group linked and priced calls into conversations, and rank what went wrong.

Read `summary.py` first: it builds the whole report.
"""
