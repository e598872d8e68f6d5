"""Read what bears on a call's bill in every dialect: the usage, the cost, and the prompt cache.

No digest depends on these fields, so we skip one that has the wrong shape and do not raise.
"""

from itertools import takewhile
from typing import Any

from ..items import SYSTEM, Reply, Request
from ..items.caching import CacheOptions, CacheReceipt
from ..items.values import Fields, as_count, loose_fields
from .dialect import total
from .gemini import present

# The kinds of Anthropic's iterations that the usage's own counts already include.
_COUNTED = ("message", "fallback_message")
_MOST_DOLLARS = 1e9
_LIFETIMES = {
    "5m": 300,
    "in_memory": 300,
    "in-memory": 300,
    "30m": 1800,
    "1h": 3600,
    "12h": 43200,
    "24h": 1800,  # a day is the most; OpenAI says that an entry usually lasts about half an hour
}
_KEYS = ("prompt_cache_key", "session_id", "cache_salt")  # OpenAI's, OpenRouter's and vLLM's
_SETTINGS = frozenset(
    {*_KEYS, "user", "cache_control", "prompt_cache_options", "prompt_cache_retention"}
    | {"service_tier", "serviceTier", "speed", "reasoning", "context_management"}
)
# With one of these fields, a usage may be a sum over several runs of the model.
_SUMS = frozenset(
    {"iterations", "initial_input_tokens", "toolUsePromptTokenCount", "tool_use_prompt_token_count"}
)
_REASONING_CONTEXTS = {"all_turns": True, "current_turn": False}
_SYSTEM = (SYSTEM, "developer")
_MARKERS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
# We look for markers only in the first entry and the last few. A full search would slow every call.
LAST_ENTRIES = 3
SEARCHED_ENTRIES = 1 + LAST_ENTRIES
# For each usage field that counts written tokens: (lifetime in seconds, whether it is the longer lifetime).
_WRITES = {
    "ephemeral_5m_input_tokens": (300, False),
    "ephemeral_1h_input_tokens": (3600, True),
    "ephemeral_30m_input_tokens": (1800, False),
    "ephemeral_12h_input_tokens": (43200, True),
    "ttl_30m_tokens": (1800, False),
    "ttl_12h_tokens": (43200, True),
    "5m": (300, False),
    "1h": (3600, True),
}


def usage_of(body: Fields) -> Fields:
    """Return a reply's usage. Groq's streams have it under ``x_groq``."""
    usage = body.get("usage") or body.get("usageMetadata") or body.get("usage_metadata")
    return loose_fields(usage or loose_fields(body.get("x_groq")).get("usage"))


def billed_usages(usage: Fields) -> list[Fields]:
    """Return an Anthropic usage, and the iterations that it leaves out: compactions and advisors."""
    iterations = usage.get("iterations")
    if type(iterations) is not list:
        return [usage]
    return [usage, *(each for each in map(loose_fields, iterations) if each.get("type") not in _COUNTED)]


def completed(reply: Reply, usage: Fields) -> Reply:
    """Add the tokens that a server left out of its input or output, if ``total_tokens`` shows which.

    xAI counts reasoning outside the output, and some gateways count cached tokens outside the input.
    """
    whole = as_count(usage.get("total_tokens"))
    if whole is None or reply.input_tokens is None or reply.output_tokens is None:
        return reply
    if missing := whole - reply.input_tokens - reply.output_tokens:
        reasoning, read = reply.reasoning_tokens or 0, reply.cache_read_tokens or 0
        cached = read + (reply.cache_write_tokens or 0)
        for more_input, more_output in ((cached, 0), (read, 0), (0, reasoning), (cached, reasoning)):
            if more_input + more_output == missing:
                reply.input_tokens += more_input
                reply.output_tokens += more_output
                break
    return reply


def billed_usd(usage: Fields) -> float | None:
    """Return what the reply says that the call cost.

    If the user brings a provider's key to OpenRouter, ``cost`` is only OpenRouter's fee, so we add the
    provider's own charge.
    """
    cost = _dollars(usage.get("cost"))
    if cost is None or usage.get("is_byok") is not True:
        return cost
    upstream = _dollars(loose_fields(usage.get("cost_details")).get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < _MOST_DOLLARS else None


def read_cache_options(body: Fields, request: Request) -> CacheOptions:
    options, automatic = CacheOptions(), None
    if not _SETTINGS.isdisjoint(body):
        keys = tuple([_word(body.get(name)) for name in _KEYS])
        options.key = hash(keys) if any(keys) else 0
        options.user = 0 if body.get("prompt_cache_key") else hash(_word(body.get("user")))
        options.on_request = loose_fields(body.get("prompt_cache_options")).get("mode") == "explicit"
        options.lifetime_seconds, options.tier = _lifetime(body), _tier(body)
        options.keeps_thinking = _keeps_thinking(body)
        automatic = loose_fields(body.get("cache_control"))  # it stands for a marker on the last block
    entries = request.messages if type(request.messages) is list else []
    ending = entries[-LAST_ENTRIES:]
    last = (
        automatic or _last_marker(ending) or _last_marker(entries[:1]) or _last_marker(request.instructions)
    )
    # With no marker at all, `marks_opening` stays None: the recording library may have removed them.
    if last:
        options.lifetime_seconds = options.lifetime_seconds or _LIFETIMES.get(_word(last.get("ttl")))
        options.marks_end = bool(automatic) or _ends_with_marker(entries)
        seen = entries[:1] if len(entries) > SEARCHED_ENTRIES else entries
        system = list(takewhile(lambda entry: loose_fields(entry).get("role") in _SYSTEM, seen))
        options.marks_opening = any(map(_last_marker, (request.instructions, system, request.tools)))
    return options


def read_cache_receipt(body: Fields, usage: Fields) -> CacheReceipt:
    details = loose_fields(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    receipt = CacheReceipt(_is_garbled(usage) or _is_garbled(details))
    if not (_SETTINGS.isdisjoint(body) and _SETTINGS.isdisjoint(usage)):
        receipt.lifetime_seconds, receipt.tier = _lifetime(body), _tier(body) or _tier(usage)
        receipt.keeps_thinking = _keeps_thinking(body)
    receipt.edits = _edits(body, usage)
    if "provider" in body:
        receipt.backend = _word(body["provider"])
    if not _SUMS.isdisjoint(usage):
        receipt.first_iteration = _first_iteration(usage)
    if writes := [write for each in billed_usages(usage) for write in _writes(each, details)]:
        receipt.lifetime_seconds = min(lifetime for lifetime, _, _ in writes)  # the shorter ones come last
        receipt.long_write_tokens = sum(tokens for _, is_long, tokens in writes if is_long)
    if diagnostics := body.get("diagnostics"):
        receipt.diagnosis = _word(
            loose_fields(loose_fields(diagnostics).get("cache_miss_reason")).get("type")
        )
    elif diagnostics := body.get("prompt_cache_diagnostics"):
        receipt.diagnosis = _word(loose_fields(diagnostics).get("reason"))
    return receipt


def _last_marker(holders: Any, depth: int = 3) -> Fields | None:
    """Find the last cache marker in a list of messages, blocks or tools, or in their nested content."""
    if type(holders) is not list or not depth:
        return None
    for holder in reversed(holders):
        if type(holder) is dict:
            for name in _MARKERS:
                if name in holder and (marker := loose_fields(holder[name])):
                    return marker
            if type(inner := holder.get("content")) is list and (found := _last_marker(inner, depth - 1)):
                return found
    return None


def _ends_with_marker(holders: Any, depth: int = 3) -> bool:
    """Whether the last of some messages or blocks has a marker, itself or on its last nested block."""
    if type(holders) is not list or not holders or not depth:
        return False
    last = holders[-1]
    if _last_marker([last], depth=1):
        return True
    return type(last) is dict and _ends_with_marker(last.get("content"), depth - 1)


def _keeps_thinking(body: Fields) -> bool | None:
    """Whether the thinking of earlier user turns stays in the prompt; ``None`` leaves that to the model."""
    for edit in _objects(loose_fields(body.get("context_management")).get("edits")):
        if _word(edit.get("type")).startswith("clear_thinking") and edit.get("keep"):
            return True  # or some turns' worth: the reply then lists what was cleared
    return _REASONING_CONTEXTS.get(_word(loose_fields(body.get("reasoning")).get("context")))


def _edits(body: Fields, usage: Fields) -> int:
    """Return a mark of the edits that the server made to the prompt, or 0 if the reply names none."""
    edits = _objects(loose_fields(body.get("context_management")).get("applied_edits"))
    made = [(_word(edit.get("type")), as_count(edit.get("cleared_input_tokens"))) for edit in edits]
    for step in _objects(usage.get("iterations") or body.get("output")):
        if step.get("type") == "compaction":
            made.append((_word(step.get("id")), as_count(step.get("input_tokens"))))
    return hash(tuple(made)) if made else 0


def _objects(values: Any) -> list[Fields]:
    return list(map(loose_fields, values)) if type(values) is list else []


def _lifetime(body: Fields) -> int | None:
    """Read the cache lifetime from OpenAI's options. A reply repeats them, with the defaults filled in."""
    asked = loose_fields(body.get("prompt_cache_options")).get("ttl") or body.get("prompt_cache_retention")
    return _LIFETIMES.get(_word(asked)) if asked else None


def _tier(fields: Fields) -> str:
    if fields.get("speed") == "fast":
        return "fast"
    tier = fields.get("service_tier") or fields.get("serviceTier")
    return (_word(tier) or _word(loose_fields(tier).get("type"))) if tier else ""


def _is_garbled(figures: Fields) -> bool:
    for name, figure in figures.items():
        if (figure < 0 if type(figure) is int else type(figure) in (bool, float, str)) and "cache" in str(
            name
        ):
            return True
    return False


def _first_iteration(usage: Fields) -> tuple[int | None, int | None, int | None] | None:
    """Return the input, read and written tokens of the first time that the model ran on the request.

    A usage can add up several runs, including compactions and advisors, which have other prompts. Gemini
    reports only the first run's input, so we cap its total of cached tokens at that.
    """
    if usage.get("toolUsePromptTokenCount") or usage.get("tool_use_prompt_token_count"):
        usage = present(usage)
        read = as_count(usage.get("cachedContentTokenCount"))
        return as_count(usage.get("promptTokenCount")), read or 0, None
    first = as_count(usage.get("initial_input_tokens"))
    if first and first != usage.get("total_input_tokens"):
        return first, min(as_count(usage.get("total_cached_tokens")) or 0, first), None
    for iteration in _objects(usage.get("iterations")):
        if iteration.get("type") == "message":
            read = as_count(iteration.get("cache_read_input_tokens"))
            written = as_count(iteration.get("cache_creation_input_tokens"))
            return total(as_count(iteration.get("input_tokens")), read, written), read, written
    return None


def _writes(usage: Fields, details: Fields) -> list[tuple[int, bool, int]]:
    """Return a lifetime in seconds, whether it is the longer one, and the tokens written, for each used."""
    figures = (
        usage.get("cache_creation")
        or usage.get("cacheDetails")
        or details.get("cache_write_tokens_details")
        or details.get("cache_creation_token_details")  # LiteLLM's
    )
    if not figures:
        return []
    if type(figures) is list:  # Bedrock's
        figures = {
            _word(detail.get("ttl")): detail.get("inputTokens") for detail in map(loose_fields, figures)
        }
    counts = loose_fields(figures).items()
    return [(*_WRITES[name], tokens) for name, tokens in counts if name in _WRITES and as_count(tokens)]


def _word(value: Any) -> str:
    return str.__str__(value) if isinstance(value, str) else ""
