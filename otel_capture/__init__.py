"""The structure of LLM conversations on OpenTelemetry spans, without their text.

This file lists the public API. To see how it works, read `processors/pipeline.py` first.
"""

from importlib import import_module
from types import ModuleType

from .calls.dialects.transcript import prompt_text, response_text
from .calls.digests.layout import FINGERPRINT_VERSION
from .calls.fingerprint import assistant_fingerprint, conversation_digest
from .calls.items.json_text import canonicalize_tool_arguments
from .calls.replay import (
    ReplayContext,
    ReplaySummary,
    render_options_digest,
    replay_context,
    same_replay_source,
    summarize_replay,
)
from .direct import ModelCall, model_call
from .errors import UnsupportedItemError
from .history.ring.exchanges import (
    capture_exchange,
    clear_exchanges,
    exchanges_for_rows,
    explain_rewrite,
    get_exchanges,
)
from .installation import install
from .processors.logs import CountsOnlyLogProcessor
from .processors.public import (
    CacheProcessor,
    CountsOnlyProcessor,
    ExchangeRingProcessor,
    FingerprintProcessor,
    LineageProcessor,
    ReplaySummaryProcessor,
)
from .settings import debug_exchanges_enabled

__all__ = [
    "FINGERPRINT_VERSION",
    "CacheProcessor",
    "CountsOnlyLogProcessor",
    "CountsOnlyProcessor",
    "ExchangeRingProcessor",
    "FingerprintProcessor",
    "LineageProcessor",
    "ModelCall",
    "ReplayContext",
    "ReplaySummary",
    "ReplaySummaryProcessor",
    "UnsupportedItemError",
    "assistant_fingerprint",
    "canonicalize_tool_arguments",
    "capture_exchange",
    "clear_exchanges",
    "conversation_digest",
    "debug_exchanges_enabled",
    "exchanges_for_rows",
    "explain_rewrite",
    "get_exchanges",
    "install",
    "model_call",
    "prompt_text",
    "render_options_digest",
    "replay_context",
    "response_text",
    "same_replay_source",
    "summarize_replay",
]


def __getattr__(name: str) -> ModuleType:
    if name == "testing":  # it loads the report, which an application does not need
        return import_module(".testing", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
