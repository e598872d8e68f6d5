"""Read files and backends, and turn their spans into calls.

Read `loader.py` first. `files.py` gives it lines, which `documents.py` splits into *sections*: runs of lines
that usually hold one JSON document. `sections.py` parses each: with msgspec (`decoding.py`) if it is short,
flawless OTLP, and otherwise with ijson (`streaming.py`). `formats.py` says where each format keeps its spans
and log records, and `otlp.py` and `conversions.py` turn those into *rows*. `backends/` yields the same rows.

`spans.py` turns the row of a call into a call. `unseen.py` finds the calls in rows that we never saw.
"""
