"""What a request or a reply says of the prompt cache. No digest covers it, and ``None`` is not seen."""

from dataclasses import dataclass


@dataclass(slots=True)
class CacheOptions:
    key: int = 0  # a mark of `prompt_cache_key`; 0 without one
    lifetime_seconds: int | None = None  # of the last marker
    on_request: bool = False  # it has switched off the provider's own markers
    marks_opening: bool | None = None  # whether its tools or instructions have a marker
    tier: str = ""


@dataclass(slots=True)
class CacheReceipt:
    is_garbled: bool = False  # a figure of its usage is no count
    # Where the usage adds up several iterations: the input, read and written tokens of the first.
    first_iteration: tuple[int | None, int | None, int | None] | None = None
    long_write_tokens: int | None = None
    lifetime_seconds: int | None = None
    tier: str = ""
    diagnosis: str = ""
