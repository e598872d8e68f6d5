"""What a call is: its items, the providers' formats, its digests and its price.

Read `call.py` first. `dialects/` turns a provider's bodies into `items/`, and `digests/` hashes those.
"""
