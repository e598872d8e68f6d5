"""Group linked and priced calls into conversations, add up the bill, and rank what went wrong.

Read `summary.py` first: it builds the whole report. For the context, read `prompt_sizes.py`, `ledger.py` and
then `context.py`. `findings.py` gathers each kind of waste into one list.
"""
