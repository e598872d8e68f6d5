"""A call's cache rules and figures, from its reply or else from its span.

Gemini and several libraries leave out a cache figure of zero. There we count an absent figure as 0, if we
know the model or the parent had a figure. Anywhere else it gives `unreported`, as does an impossible one.

A tool on the provider's server makes the usage a sum over several runs of the model. If the reply lists the
runs, we take the first. Otherwise we estimate the request's size, and what the later runs read can hide a
miss.
"""

from collections.abc import Mapping
from typing import Any

from ..calls import facts
from ..calls.call import WIRE, Call
from ..history.cache import CacheUsage, Rules, checked_usage, rules_for
from ..history.cache.reference import note_of
from ..history.lineage import Earlier

# Prefixes of the scopes that record the provider's cache figures, but leave out a zero.
OMITS_ZERO = (
    "opentelemetry.instrumentation.genai.",
    "opentelemetry.util.genai",
    "logfire.openai",
    "opentelemetry.instrumentation.botocore",
    "openinference.instrumentation.anthropic",
    "openinference.instrumentation.crewai",
    "openinference.instrumentation.langchain",
    "pydantic-ai",
)
MAKES_UP_ZERO = ("openlit.instrumentation.openai",)  # writes 0 if the provider gave no figure
# This scope takes a stream's figures from the last event, and writes zeros if that has none.
_LOSES_STREAMED = "openlit.instrumentation.anthropic"
_KEYS = frozenset((*facts.CACHE_READ_TOKENS, *facts.CACHE_WRITE_TOKENS))
GEMINI = ("gcp.gen_ai", "gcp.gemini")


def rules_of(call: Call, attributes: Mapping[str, Any]) -> Rules:
    return rules_for(
        call.model,
        call.reply_model or facts.text(attributes, facts.REPLY_MODEL),
        facts.text(attributes, facts.PROVIDER),
        call.server,
    )


def cache_usage(
    rules: Rules, call: Call, scope: str, attributes: Mapping[str, Any], parent: Earlier | None
) -> CacheUsage | None:
    """Return a call's tokens read from and written to the cache, or ``None`` if we cannot trust them."""
    if receipt := call.cache_receipt:
        if receipt.is_garbled:
            return None
        if receipt.first_iteration:
            return checked_usage(*receipt.first_iteration)
    if call.cache_read_tokens is not None or call.cache_write_tokens is not None:
        return checked_usage(call.input_tokens, call.cache_read_tokens, call.cache_write_tokens)
    if call.source == WIRE:  # the reply had no figure, whatever an instrumentation wrote on the span
        scope, attributes = "", {key: attributes[key] for key in facts.PROVIDER if key in attributes}
    read = written = None
    if recorded := _KEYS.intersection(attributes):
        for key in recorded:
            if type(attributes[key]) is not int or attributes[key] < 0:
                return None
        read = facts.count(attributes, facts.CACHE_READ_TOKENS)
        written = facts.count(attributes, facts.CACHE_WRITE_TOKENS)
    if read and written is not None:
        return checked_usage(call.input_tokens, read, written)
    if not (read or written) and scope == _LOSES_STREAMED and attributes.get("gen_ai.request.stream"):
        return None
    # Under these scopes, a server that has no cache figures looks like one that read nothing.
    server_reports = rules.reports_reads or bool(parent and note_of(parent).usage)
    if not (read or written or server_reports) and scope.startswith(MAKES_UP_ZERO):
        return None
    omits_zero = (
        (server_reports and scope.startswith(OMITS_ZERO))
        or rules.omits_zero
        or attributes.get(facts.PROVIDER[0]) in GEMINI
    )
    return checked_usage(call.input_tokens, read, written, omits_zero)
