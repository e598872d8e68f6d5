"""Read model calls from HTTP, so that an application needs no instrumentation.

An *exchange* is one HTTP request and its reply. Read `exchange.py` first: it takes their bytes and does no
I/O. `adapters/` feeds it from each HTTP library. `enclosing.py` decides whether the call goes on an
instrumentation's span or gets a span of its own.
"""
