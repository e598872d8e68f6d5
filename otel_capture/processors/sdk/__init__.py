"""All code that uses private names of the OpenTelemetry SDK or of another library.

Read `spans.py` first: it reads and changes a span that is ending. `probe.py` checks at start-up that this
works on the installed SDK.
"""
