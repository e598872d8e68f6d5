"""Group linked and priced calls into conversations, add up the bill, and rank what went wrong.

Read `summary.py` first: it builds the whole report. For the context, read `prompt_sizes.py`, `ledger.py` and
then `context.py`. For the findings, read `edits.py`, `replay.py` and then `cures.py`.
"""
