"""Read what bears on a call's bill in every dialect: the usage, the cost, and the prompt cache.

No digest depends on these fields, so we skip one that has the wrong shape and do not raise.
"""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain, takewhile
from typing import Any, TypeGuard

from ..items import SYSTEM, Reply, Request
from ..items.caching import CacheOptions, CacheReceipt, Iteration
from ..items.values import Fields, as_count, loose_fields
from .dialect import total
from .gemini import camel, present

# The kinds of Anthropic's iterations that the usage's own counts already include.
_COUNTED = ("message", "fallback_message")
_MOST_DOLLARS = 1e9
_MOST_UNITS = 1e18
# The fields that state a cost, and how many of their units make a dollar.
_COSTS = {"cost": 1, "total_cost": 1, "cost_usd": 1, "estimated_cost": 1, "cost_in_usd_ticks": 1e10}
_TOTALS = ("total_tokens", "totalTokenCount", "total_token_count", "totalTokens")
_NO_REGION = ("", "global", "not_available")
_INPUT_DETAILS = (
    (("audio_tokens",), "input_audio_tokens"),
    (("image_tokens",), "input_image_tokens"),
    (("video_tokens",), "input_video_tokens"),
    (("cached_tokens_details", "audio_tokens"), "cache_audio_read_tokens"),
    (("cached_tokens_details", "image_tokens"), "cache_image_read_tokens"),
)
_OUTPUT_DETAILS = ((("audio_tokens",), "output_audio_tokens"), (("image_tokens",), "output_image_tokens"))
_SEARCHES = ((("web_search_requests",), "web_searches"),)
# For a field of a usage or of a body: the path to each count within it, and the unit that it counts.
_UNIT_FIELDS: dict[str, tuple[tuple[tuple[str, ...], str], ...]] = {
    "prompt_tokens_details": _INPUT_DETAILS,
    "input_tokens_details": _INPUT_DETAILS,
    "input_token_details": _INPUT_DETAILS,
    "completion_tokens_details": _OUTPUT_DETAILS,
    "output_tokens_details": _OUTPUT_DETAILS,
    "output_token_details": _OUTPUT_DETAILS,
    "server_tool_use": _SEARCHES,
    "server_tool_use_details": _SEARCHES,
    "num_search_queries": (((), "web_searches"),),
    "tool_calls_details": ((("search_web", "invocation"), "web_searches"),),
    "citation_tokens": (((), "output_citation_tokens"),),
    "seconds": (((), "audio_seconds"),),
    "prompt_audio_seconds": (((), "audio_seconds"),),
    "meta": ((("billed_units", "search_units"), "rerank_searches"),),
    "usage_info": ((("pages_processed",), "input_document_pages"),),
}
# Gemini's lists of tokens by medium, and the unit that each one counts.
_MEDIA_LISTS = {
    field: unit
    for unit, fields in {
        "input_{}_tokens": (
            "prompt_tokens_details",
            "tool_use_prompt_tokens_details",
            "input_tokens_by_modality",
        ),
        "cache_{}_read_tokens": ("cache_tokens_details", "cached_tokens_by_modality"),
        "output_{}_tokens": ("candidates_tokens_details", "output_tokens_by_modality"),
    }.items()
    for name in fields
    for field in (name, camel(name))
}
_MEDIA = {"audio": "audio", "image": "image", "document": "image", "video": "video"}
_BILLED_TOOLS = {
    "web_search_call": "web_searches",
    "file_search_call": "storage_searches",
    "code_interpreter_call": "code_executions",
    "image_generation_call": "generated_images",
}
_FREE_ACTIONS = ("open_page", "find", "find_in_page")
LOW_LATENCY = "optimized"  # Bedrock's setting. It has its own prices, so we count it as a tier.
_TRAFFIC_TIERS = {"ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}  # Vertex's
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
    | {
        "service_tier",
        "serviceTier",
        "trafficType",
        "traffic_type",
        "speed",
        "performanceConfig",
        "reasoning",
        "context_management",
    }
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


def add_bill(reply: Reply, body: Fields) -> None:
    """Add to a reply what its body says about the bill, beyond the tokens that its dialect has read."""
    usage = usage_of(body)
    _complete_tokens(reply, usage)
    reply.billed_usd = _billed_usd(body, usage)
    receipt = read_cache_receipt(body, usage)
    receipt.units = _units(body, usage)
    if "iterations" in usage:
        receipt.iterations = _iterations(usage)
    region = _word(usage.get("inference_geo"))
    if region not in _NO_REGION:
        receipt.region = region
    reply.caching = receipt


def _complete_tokens(reply: Reply, usage: Fields) -> None:
    """Add the tokens that a server left out of its input or output, but counts in its total.

    xAI counts reasoning outside the output, and some gateways count cached tokens outside the input. What
    no other count explains is output: servers such as Gemini's for Chat Completions hide their reasoning so.
    """
    if reply.input_tokens is None or reply.output_tokens is None:
        return
    whole = as_count(next(filter(None, map(usage.get, _TOTALS)), None))
    missing = (whole or 0) - reply.input_tokens - reply.output_tokens
    if missing > 0:
        reasoning = reply.reasoning_tokens or 0
        read = reply.cache_read_tokens or 0
        cached = read + (reply.cache_write_tokens or 0)
        from_tools = as_count(usage.get("total_tool_use_tokens")) or 0
        inputs = (cached, read, from_tools, 0)
        fits = (tokens for more in (0, reasoning) for tokens in inputs if tokens + more == missing)
        more_input = next(fits, 0)
        reply.input_tokens += more_input
        reply.output_tokens += missing - more_input
    elif as_count(usage.get("citation_tokens")) is not None:  # Perplexity bills these beyond its total
        reply.reasoning_tokens = as_count(usage.get("reasoning_tokens"))
        reply.output_tokens += usage["citation_tokens"] + (reply.reasoning_tokens or 0)


def _billed_usd(body: Fields, usage: Fields) -> float | None:
    """Return what the reply says that the call cost.

    If the user brings a provider's key to OpenRouter, ``cost`` is only OpenRouter's fee, so we add the
    provider's own charge.
    """
    cost = _stated_cost(usage)
    if cost is None and "cost" in body:
        cost = _stated_cost(body)
    if cost is None or usage.get("is_byok") is not True:
        return cost
    upstream = _dollars(loose_fields(usage.get("cost_details")).get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _stated_cost(fields: Fields) -> float | None:
    """Read a cost that is a number, or an object with a total. One in another currency is not read."""
    if _COSTS.keys().isdisjoint(fields):
        return None
    inner = loose_fields(fields.get("cost"))
    for holder, names in ((fields, _COSTS), (inner, _COSTS | {"total": 1, "usd": 1})):
        if (_word(holder.get("currency")) or "USD").upper() != "USD":
            return None
        for name, in_a_dollar in names.items():
            amount = holder.get(name)
            dollars = _dollars(amount / in_a_dollar) if _is_amount(amount) else None
            if dollars is not None:
                return dollars
    return None


def _is_amount(value: object) -> TypeGuard[float]:
    return (type(value) is int or type(value) is float) and 0 <= value < _MOST_UNITS


def _units(body: Fields, usage: Fields) -> tuple[tuple[str, int], ...]:
    """Count what is billed apart from text tokens. Most replies have nothing of that."""
    units: dict[str, int] = {}
    for unit, count in chain(_units_in_usage(body, usage), _units_of_tools(body)):
        if _is_amount(count) and count:
            units[unit] = units.get(unit, 0) + math.ceil(count)
    return tuple(sorted(units.items())) if units else ()


def _units_in_usage(body: Fields, usage: Fields) -> Iterator[tuple[str, object]]:
    found: dict[str, object] = {}  # a gateway may state one count under two names
    for holder in (usage, body):
        for key in _UNIT_FIELDS.keys() & holder.keys():
            for path, unit in _UNIT_FIELDS[key]:
                count = holder[key]
                for step in path:
                    count = count and loose_fields(count).get(step)
                if count:
                    found[unit] = count
    yield from found.items()
    for key in _MEDIA_LISTS.keys() & usage.keys():
        for detail in _objects(usage[key]):
            medium = _MEDIA.get(_word(detail.get("modality")).lower())
            if medium:
                tokens = detail.get("tokenCount") or detail.get("token_count") or detail.get("tokens")
                yield _MEDIA_LISTS[key].format(medium), tokens
    for tool in _objects(usage.get("grounding_tool_count")):
        yield "web_searches" if tool.get("type") == "google_search" else "other_searches", tool.get("count")


def _units_of_tools(body: Fields) -> Iterator[tuple[str, object]]:
    """Count the uses of a server's own tools, where only the reply's content shows them."""
    for entry in _objects(body.get("output")):
        unit = _BILLED_TOOLS.get(_word(entry.get("type")))
        if unit and entry.get("status") != "failed":
            is_free = _word(loose_fields(entry.get("action")).get("type")) in _FREE_ACTIONS
            yield unit, int(not is_free)
    for candidate in _objects(body.get("candidates")):
        grounding = loose_fields(candidate.get("groundingMetadata") or candidate.get("grounding_metadata"))
        queries = grounding.get("webSearchQueries") or grounding.get("web_search_queries")
        if type(queries) is list:
            yield "web_searches", len(set(map(_word, queries)) - {""})
        sources = _objects(grounding.get("groundingChunks") or grounding.get("grounding_chunks"))
        yield "other_searches", int(any(source.get("maps") for source in sources))
    if "cachedContents/" in _word(body.get("name")):
        yield "stored_token_hours", _stored_token_hours(body)


def _stored_token_hours(body: Fields) -> float:
    """Gemini charges for the time that it keeps cached contents, which is an hour by default."""
    fields = {camel(key): value for key, value in (body | usage_of(body)).items()}
    tokens = as_count(fields.get("totalTokenCount")) or 0
    try:
        start, end = (datetime.fromisoformat(str(fields[key])[:19]) for key in ("createTime", "expireTime"))
    except (KeyError, ValueError):
        return tokens
    return tokens * ((end - start) / timedelta(hours=1))


def _iterations(usage: Fields) -> tuple[Iteration, ...]:
    """Return the iterations of an Anthropic usage whose tokens are among those of the call."""
    listed = _objects(usage["iterations"])
    counted = [_iteration(each) for each in listed if each.get("type") in _COUNTED]
    whole = _iteration(usage)
    if sum(each.input_tokens for each in counted) > whole.input_tokens:
        return tuple(map(_iteration, billed_usages(usage)[1:]))
    return tuple(map(_iteration, listed)) if len(listed) > 1 or not counted else ()


def _iteration(usage: Fields) -> Iteration:
    read = as_count(usage.get("cache_read_input_tokens")) or 0
    written = as_count(usage.get("cache_creation_input_tokens")) or 0
    return Iteration(
        model=_word(usage.get("model")),
        input_tokens=(as_count(usage.get("input_tokens")) or 0) + read + written,
        read_tokens=read,
        written_tokens=written,
        long_written_tokens=sum(tokens for _, is_long, tokens in _writes(usage, {}) if is_long),
        output_tokens=as_count(usage.get("output_tokens")) or 0,
    )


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
    if loose_fields(fields.get("performanceConfig")).get("latency") == LOW_LATENCY:
        return LOW_LATENCY
    traffic = _word(fields.get("trafficType") or fields.get("traffic_type"))
    if traffic in _TRAFFIC_TIERS:
        return _TRAFFIC_TIERS[traffic]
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
