"""The `otel-capture` command. Only its command line, its JSON and `cli.main` are public.

Read `cli.py` first, then `analysis/summary.py`, which builds a report. The data passes through the folders in
this order, and each folder imports only from those listed before it:

- `model` defines a call as the report knows it.
- `input` reads span files into calls.
- `pricing` finds what each call cost.
- `linking` finds each call's parent: the earlier call whose conversation it continues.
- `analysis` groups the calls into conversations, adds up the bill, and ranks what went wrong.
- `render` shows the result in a terminal, as JSON or as a page.

`audit`, `run` and `proxy` hold the commands of those names. `destination.py` guards the files they write.
"""
