"""Read span files, and turn their spans into calls.

Read `loader.py` first. `files.py` gives it lines, which `documents.py` splits into *sections*: runs of lines
that usually hold one JSON document. `sections.py` parses each, with orjson (`documents.py`) or, if it is long
or damaged, with ijson (`streaming.py`). The result is *records*: spans and log records. `formats.py` says
where each format keeps them, and `spans.py` turns a span into a call.
"""
