"""Read the parts of a reply's usage that several dialects have, or that gateways add to any of them."""

from typing import Any

from ..items import Reply
from ..items.values import Fields, as_count, loose_fields

# The kinds of Anthropic's iterations that the usage's own counts already include.
_COUNTED = ("message", "fallback_message")
_MOST_DOLLARS = 1e9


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
