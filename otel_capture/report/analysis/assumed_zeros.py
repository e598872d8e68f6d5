"""Count the calls whose read of 0 tokens is our assumption, and not the provider's figure.

Some libraries leave a zero out, and one makes it up. Behind a gateway that sends no cache figure at all,
their spans look like those of a cache that never hits.
"""

from collections.abc import Sequence

from ...readers.cache_usage import GEMINI, MAKES_UP_ZERO
from ..model.calls import ReportedCall

# The providers' own servers always send the figure.
_PROVIDERS_OWN = ("api.openai.com", "api.anthropic.com", ".azure.com", ".amazonaws.com", ".googleapis.com")


def assumed_zeros(calls: Sequence[ReportedCall]) -> int:
    """Count the calls with no figure of their own, whose server never showed one for their model."""
    doubtful = [
        call for call in calls if not (call.cached_tokens or call.written_tokens) and _is_assumed(call)
    ]
    if not doubtful:
        return 0
    seen = {
        (call.endpoint.server, call.setup.model)
        for call in calls
        if call.cached_tokens or call.written_tokens
    }
    return sum((call.endpoint.server, call.setup.model) not in seen for call in doubtful)


def _is_assumed(call: ReportedCall) -> bool:
    return (
        call.cache.is_reported
        and not call.span_omits_reads
        and (call.cached_tokens is None or (call.origin.scope or "").startswith(MAKES_UP_ZERO))
        and (call.input_tokens or 0) >= call.rules.minimum_tokens
        and call.endpoint.provider not in GEMINI  # its own API leaves a zero out
        and not (call.endpoint.server or "").endswith(_PROVIDERS_OWN)
    )
