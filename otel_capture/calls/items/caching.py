"""What a request or a reply says about the provider's prompt cache. No digest covers these values.

A *marker* is a field such as ``cache_control``, which asks the provider to cache the prompt up to there.
``None`` means that we did not see the value.
"""

from dataclasses import dataclass
from typing import NamedTuple


class Iteration(NamedTuple):
    """One run of a model within a call, such as an advisor's. The input includes the cached tokens."""

    model: str  # empty for the call's own
    input_tokens: int
    read_tokens: int
    written_tokens: int
    long_written_tokens: int
    output_tokens: int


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
    """What a reply reports about the cache and the bill, apart from its totals of tokens."""

    is_garbled: bool = False  # a cache figure in the usage is negative, or not an integer
    # If the model ran several times for one call: the first run's input, read and written tokens.
    first_iteration: tuple[int | None, int | None, int | None] | None = None
    long_write_tokens: int | None = None  # tokens written with the provider's longer lifetime
    lifetime_seconds: int | None = None
    tier: str = ""
    region: str = ""  # where the model ran, if the request was bound to a region
    units: tuple[tuple[str, int], ...] = ()  # what is billed apart from text, such as `("web_searches", 5)`
    iterations: tuple[Iteration, ...] = ()  # empty if the model ran once
    backend: str = ""  # the provider to which a gateway sent the call
    diagnosis: str = ""  # the provider's own reason for a cache miss
    keeps_thinking: bool | None = None  # whether the server kept the thinking of earlier user turns
    edits: int = 0  # a `hash` of what the server says that it cleared or compacted; 0 if nothing
