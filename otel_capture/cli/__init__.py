"""The command `otel-capture`. Read `main.py` first.

`autoload/` runs inside the user's application, so this file imports nothing.
"""
