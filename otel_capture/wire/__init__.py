"""Read model calls from HTTP, so that an application needs no instrumentation.

An *exchange* is one HTTP request and its reply. Read `exchange.py` first: it takes their bytes and does no
I/O. `adapters/` feeds it from each HTTP library. `recognition.py` tells a model call from other
requests. The result is a `WireCall`, and `processors/` decides which span it goes on.
"""
