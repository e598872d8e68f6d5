"""Show a report in a terminal, as JSON or as a page.

Read `terminal.py` first. `wording.py` has the sentences that the terminal and the page share. `guards.py`
gives the exit status its reasons.
"""
