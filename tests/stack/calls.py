"""Model calls as spans, with digests made of words."""

import hashlib
from typing import Any

from tests.stack.crafted import Json, span


def call(
    *,
    at: int,
    conversation: str | None = None,
    trace: str | None = None,
    recorded: Json | None = None,
    status: str = "unknown",
    model: str | None = "small",
    key_id: str | None = None,
    more: Json | None = None,
    **words: str | None,
) -> Json:
    """A model call. Each of `words` names a digest, and gives the word that it is a digest of."""
    values = {
        "otel_capture.status": "ok",
        "otel_capture.fingerprint.version": 1,
        "otel_capture.fingerprint.key_id": key_id,
        "otel_capture.lineage.status": status,
        "otel_capture.lineage.changes": ["item_edited", "reserialized"] if status == "rewritten" else None,
        "otel_capture.lineage.lost_tokens": 40 if status == "rewritten" else None,
        "otel_capture.lineage.parent_trace_id": recorded and recorded["traceId"],
        "otel_capture.lineage.parent_span_id": recorded and recorded["spanId"],
        "gen_ai.conversation.id": conversation,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": 100 + at,
        **(more or {}),
    }
    for name, word in words.items():
        family = "replay" if name.endswith("_digest") else "fingerprint"
        values[f"otel_capture.{family}.{name}"] = word and hashlib.sha256(word.encode()).hexdigest()
    return span(values, at=at, trace=trace)


def reply(word: str, at: int = 0, **more: Any) -> Json:
    return call(at=at, **{"next_history": word, "next_assistant": word, **more})


def child(word: str, at: int = 10, **more: Any) -> Json:
    return call(at=at, **{"history": word, "assistant": word, **more})


def cache(status: str, cause: str | None, missed_tokens: int) -> Json:
    verdict = {"status": status, "cause": cause, "missed_tokens": missed_tokens}
    return {f"otel_capture.cache.{name}": value for name, value in verdict.items()}
