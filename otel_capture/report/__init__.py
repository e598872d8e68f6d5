"""Build a report from span files, and show it. Only its JSON is public.

Read `analysis/summary.py` first. The data passes through these parts in order, and each imports only from
those listed before it:

- `model` defines a call as the report knows it.
- `input` reads span files into calls.
- `pricing.py` finds what each call cost, with `calls/prices`.
- `linking` finds each call's parent: the earlier call whose conversation it continues.
- `analysis` groups the calls into conversations, adds up the bill, and ranks what went wrong.
- `render` shows the result in a terminal, as JSON or as a page.
"""
