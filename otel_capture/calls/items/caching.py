"""What a request or a reply says about the provider's prompt cache. No digest covers these values.

A *marker* is a field such as ``cache_control``, which asks the provider to cache the prompt up to there.
``None`` means that we did not see the value.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class CacheOptions:
    """The cache settings of a request."""

    key: int = 0  # a `hash` of `prompt_cache_key`, `session_id` and `cache_salt`; 0 without any
    user: int = 0  # the `hash` of `user`, unless `prompt_cache_key` takes its place
    lifetime_seconds: int | None = None  # from the request's options, or else from its last marker
    on_request: bool = False  # automatic caching is off, so only the request's markers count
    marks_opening: bool | None = None  # whether the tools or instructions have a marker
    marks_end: bool = False  # the last block has a marker
    tier: str = ""
    keeps_thinking: bool | None = None  # whether it asks to keep the thinking of earlier user turns


@dataclass(slots=True)
class CacheReceipt:
    """What a reply reports about the cache, apart from the tokens read and written."""

    is_garbled: bool = False  # a cache figure in the usage is negative, or not an integer
    # If the model ran several times for one call: the first run's input, read and written tokens.
    first_iteration: tuple[int | None, int | None, int | None] | None = None
    long_write_tokens: int | None = None  # tokens written with the provider's longer lifetime
    lifetime_seconds: int | None = None
    tier: str = ""
    backend: str = ""  # the provider to which a gateway sent the call
    diagnosis: str = ""  # the provider's own reason for a cache miss
    keeps_thinking: bool | None = None  # whether the server kept the thinking of earlier user turns
    edits: int = 0  # a `hash` of what the server says that it cleared or compacted; 0 if nothing
