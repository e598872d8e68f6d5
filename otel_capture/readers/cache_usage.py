"""A call's cache figures, from its reply or else from its span."""

from collections.abc import Mapping
from typing import Any

from ..cache import CacheUsage, Rules, checked_usage
from ..cache.note import note_of
from ..call import Call
from ..lineage import Earlier
from . import facts

# Prefixes of the scopes that record the provider's cache figures, but leave out a zero.
OMITS_ZERO = (
    "opentelemetry.instrumentation.genai.",
    "opentelemetry.util.genai",
    "opentelemetry.instrumentation.botocore",
    "openinference.instrumentation.anthropic",
    "openinference.instrumentation.langchain",
    "pydantic-ai",
)
_KEYS = (*facts.CACHE_READ_TOKENS, *facts.CACHE_WRITE_TOKENS)
_GEMINI = ("gcp.gen_ai", "gcp.gemini")


def cache_usage(
    rules: Rules, call: Call, scope: str, attributes: Mapping[str, Any], parent: Earlier | None
) -> CacheUsage | None:
    """``None`` if there is none that can be true."""
    if receipt := call.cache_receipt:
        if receipt.is_garbled:
            return None
        if receipt.first_iteration:
            return checked_usage(*receipt.first_iteration)
    if call.cache_read_tokens is not None or call.cache_write_tokens is not None:
        return checked_usage(call.input_tokens, call.cache_read_tokens, call.cache_write_tokens)
    figures = [attributes[key] for key in _KEYS if key in attributes]
    if any(type(figure) is not int or figure < 0 for figure in figures):
        return None
    server_reports = rules.reports_reads or (parent is not None and note_of(parent).usage is not None)
    omits_zero = (
        rules.omits_zero
        or (server_reports and scope.startswith(OMITS_ZERO))
        or facts.text(attributes, facts.PROVIDER) in _GEMINI
    )
    if not figures:
        return checked_usage(call.input_tokens, None, None, omits_zero)
    usage = facts.usage(scope, attributes)
    return checked_usage(usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, omits_zero)
