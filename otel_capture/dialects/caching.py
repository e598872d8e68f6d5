"""What requests and replies say of the prompt cache, in every dialect.

None of it decides how a call is read, so a field of the wrong shape is passed over.
"""

from typing import Any

from ..items import SYSTEM, Request
from ..items.caching import CacheOptions, CacheReceipt
from ..items.errors import ShapeError
from ..items.values import Fields, as_count, unwrap
from .dialect import total

_LIFETIMES = {
    "5m": 300,
    "in_memory": 300,
    "in-memory": 300,
    "30m": 1800,
    "1h": 3600,
    "12h": 43200,
    "24h": 86400,
}
_MARKERS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
# The last marker is near the end or in the opening. To read all between would cost more on every call.
_LAST_ENTRIES = 3
# A usage's written tokens by lifetime: the lifetime, and whether it is the provider's longer one.
_WRITES = {
    "ephemeral_5m_input_tokens": (300, False),
    "ephemeral_1h_input_tokens": (3600, True),
    "ttl_30m_tokens": (1800, False),
    "ttl_12h_tokens": (43200, True),
    "5m": (300, False),
    "1h": (3600, True),
}
_NOTHING: Fields = {}


def read_cache_options(body: Fields, request: Request) -> CacheOptions:
    entries = request.messages if type(request.messages) is list else []
    opening = _last_marker(request.instructions) or _last_marker(request.tools)
    if entries and _fields(entries[0]).get("role") in (SYSTEM, "developer"):
        opening = _last_marker(entries[:1]) or opening
    last = _fields(body.get("cache_control")) or _last_marker(entries[-_LAST_ENTRIES:]) or opening
    key = _word(body.get("prompt_cache_key"))
    return CacheOptions(
        hash(key),
        _lifetime(body) or (_LIFETIMES.get(_word(last.get("ttl"))) if last else None),
        _fields(body.get("prompt_cache_options")).get("mode") == "explicit",
        # A library that records a request may have left out its markers, all of them.
        bool(opening) if last else None,
        _tier(body),
    )


def read_cache_receipt(body: Fields) -> CacheReceipt:
    usage = _fields(body.get("usage") or body.get("usageMetadata") or body.get("usage_metadata"))
    details = _fields(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    receipt = CacheReceipt(
        _is_garbled(usage) or _is_garbled(details),
        lifetime_seconds=_lifetime(body),
        tier=_tier(body) or _tier(usage),
    )
    if iterations := usage.get("iterations"):
        receipt.first_iteration = _first_iteration(iterations)
    elif (first := as_count(usage.get("initial_input_tokens"))) is not None:  # Gemini's Interactions
        read = as_count(usage.get("total_cached_tokens")) or 0
        if first < (as_count(usage.get("total_input_tokens")) or 0):
            receipt.first_iteration = first, min(read, first), None
    if writes := _writes(usage, details):
        receipt.lifetime_seconds = min(lifetime for lifetime, _ in writes)  # the shorter ones come last
        receipt.long_write_tokens = sum(tokens for (_, is_long), tokens in writes.items() if is_long)
    if diagnostics := body.get("diagnostics"):
        receipt.diagnosis = _word(_fields(_fields(diagnostics).get("cache_miss_reason")).get("type"))
    elif diagnostics := body.get("prompt_cache_diagnostics"):
        receipt.diagnosis = _word(_fields(diagnostics).get("reason"))
    return receipt


def _last_marker(holders: Any, depth: int = 3) -> Fields | None:
    """In a list of messages, blocks or tools; a tool result has blocks of its own."""
    if type(holders) is not list or not depth:
        return None
    for holder in reversed(holders):
        if type(holder) is dict:
            for name in _MARKERS:
                if name in holder and (marker := _fields(holder[name])):
                    return marker
            if type(inner := holder.get("content")) is list and (found := _last_marker(inner, depth - 1)):
                return found
    return None


def _lifetime(body: Fields) -> int | None:
    """OpenAI's options, which its reply repeats with their defaults."""
    asked = _fields(body.get("prompt_cache_options")).get("ttl") or body.get("prompt_cache_retention")
    return _LIFETIMES.get(_word(asked)) if asked else None


def _tier(fields: Fields) -> str:
    if fields.get("speed") == "fast":
        return "fast"
    tier = fields.get("service_tier") or fields.get("serviceTier")
    return (_word(tier) or _word(_fields(tier).get("type"))) if tier else ""


def _is_garbled(figures: Fields) -> bool:
    for name, figure in figures.items():
        is_count = figure is None or (type(figure) is int and figure >= 0)
        if not is_count and isinstance(figure, (int, float, str)) and "cache" in str(name):
            return True
    return False


def _first_iteration(iterations: Any) -> tuple[int | None, int | None, int | None] | None:
    """A compaction's figures and an advisor's are not the request's."""
    for iteration in map(_fields, iterations if type(iterations) is list else ()):
        if iteration.get("type") == "message":
            read = as_count(iteration.get("cache_read_input_tokens"))
            written = as_count(iteration.get("cache_creation_input_tokens"))
            return total(as_count(iteration.get("input_tokens")), read, written), read, written
    return None


def _writes(usage: Fields, details: Fields) -> dict[tuple[int, bool], int]:
    figures = usage.get("cache_creation") or details.get("cache_write_tokens_details")
    if type(listed := usage.get("cacheDetails")) is list:
        figures = {_word(detail.get("ttl")): detail.get("inputTokens") for detail in map(_fields, listed)}
    return {_WRITES[name]: n for name, n in _fields(figures).items() if name in _WRITES and as_count(n)}


def _fields(value: Any) -> Fields:
    if type(value) is dict:
        return value
    try:
        return fields if value is not None and type(fields := unwrap(value)) is dict else _NOTHING
    except ShapeError:
        return _NOTHING


def _word(value: Any) -> str:
    return str.__str__(value) if isinstance(value, str) else ""
