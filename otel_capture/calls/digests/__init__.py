"""Turn a conversation's items into hashes and counts, so that calls can be compared without their text.

- A *digest* is a SHA-256 hash that is the same in every process. Users store digests, so they must not
  change.
- A *mark* is a number from Python's ``hash``. It is cheap, and means something only inside this process.
- A *chain* is the digest of a list of items, made by hashing each item onto the digest of those before it.
- A *prefix* is the first items of a conversation, with their chains and totals.
- A *memo* is our own store of earlier results. (A *cache* is always the provider's prompt cache.)

Read ``layout.py`` first: it defines what is hashed. ``item.py`` applies that to one item, ``chain.py`` to a
conversation, and ``render.py`` to the model, tools and options. ``incremental.py`` is the entry point for a
call. It skips the messages that it has seen before, using ``memo.py`` and ``message_bytes.py``.
``contents.py`` adds up what fills a request, for the report's bill.
"""
