"""What happens to a span as it ends. Read `pipeline.py` first: one function there shows a call's whole way.

- A call's *source* is where we read it: the wire, `model_call`, or an instrumentation's span.
- Its *row* is the one span that counts as the call, and gets our attributes.
- A *step* is one thing that the pipeline does. Each public processor switches on one of them.
"""
