"""Read recent prompts and replies on your own machine, for debugging.

An *exchange* is one call's prompt and reply. The *ring* keeps the latest exchanges in memory only, grouped by
run id. It is on only while ``OTEL_CAPTURE_DEBUG_EXCHANGES`` is set, and cannot be read without a run id.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from ...calls.dialects.transcript import Transcript, prompt_text, response_text
from ...settings import debug_exchanges_enabled
from . import GUARD, RING, diff_of, keep
from .store import Entry

_NO_COUNT = float("nan")  # stands for an invalid token count; NaN matches no stored count


def capture_exchange(*, run_id: str, prompt: Any, turn: Any, input_tokens: int | None, model: Any) -> None:
    """Keep one call of a run. With the ring off, or without a run id, it does nothing."""
    if debug_exchanges_enabled() and (run := _name(run_id)):
        transcript = Transcript(prompt_text(prompt), response_text(turn))
        tokens = _tokens(input_tokens)
        keep(Entry(run, _name(model), None if tokens is _NO_COUNT else tokens, transcript))


def _entries(run_id: str) -> list[Entry]:
    return (GUARD.run(RING.entries, str(run_id)) or []) if debug_exchanges_enabled() else []


def get_exchanges(run_id: str) -> list[dict[str, Any]]:
    """Copies of a run's entries, oldest first; none while the ring is off."""
    return [
        {
            "run_id": entry.run_id,
            "ordinal": entry.ordinal,
            "model": entry.model,
            "input_tokens": entry.input_tokens,
            "prompt": entry.transcript.prompt,
            "response": entry.transcript.response,
            **({"span_id": entry.span_id} if entry.span_id else {}),
        }
        for entry in _entries(run_id)
    ]


def exchanges_for_rows(rows: Iterable[Any]) -> list[tuple[str | None, str | None]]:
    """Return ``(prompt, response)`` for each of one run's telemetry rows, which must be in time order.

    A row has ``run_id`` (or else ``call_id``), ``input_tokens`` and perhaps ``span_id``. A row that cannot be
    matched to one exchange with certainty gets ``(None, None)``.
    """
    keys = list(map(_row_keys, rows))
    run_ids = {run_id for run_id, _, _ in keys}
    joined = None
    if debug_exchanges_enabled() and len(run_ids) == 1 and None not in run_ids:
        joined = GUARD.run(RING.join, run_ids.pop(), [(span_id, tokens) for _, span_id, tokens in keys])
    return [
        (entry.transcript.prompt, entry.transcript.response) if entry else (None, None)
        for entry in joined or [None] * len(keys)
    ]


def explain_rewrite(run_id: str, span_id: str | int) -> str | None:
    """Return a short diff of what a call changed in the request of its parent, the call that it follows.

    Return ``None`` if the ring is off, if it no longer holds both calls, or if the call rewrote nothing.
    """
    wanted = _span_id(span_id)
    child = next((entry for entry in _entries(run_id) if wanted and entry.span_id == wanted), None)
    return diff_of(child) if child else None


def clear_exchanges() -> None:
    """Forget all entries and all runs."""
    GUARD.run(RING.clear)


def _row_keys(row: Any) -> tuple[str | None, str | None, float | None]:
    """Return a row's run id, span id and input tokens as built-in values.

    Comparing a caller's own object could raise inside ``GUARD``, which would then empty the ring.
    """
    run_id = _name(_field(row, "run_id")) or _name(_field(row, "call_id"))
    return run_id, _span_id(_field(row, "span_id")), _tokens(_field(row, "input_tokens"))


def _field(row: Any, name: str) -> Any:
    return row.get(name) if isinstance(row, Mapping) else getattr(row, name, None)


def _is_missing(value: Any) -> bool:
    """Detect ``None``, NaN (which differs from itself) and pandas' ``NA`` (which raises in ``bool``)."""
    try:
        return value is None or bool(value != value)
    except (TypeError, ValueError):
        return True


def _name(value: Any) -> str | None:
    return None if _is_missing(value) else str(value) or None


def _tokens(value: Any) -> float | None:
    """Return a token count as an integer, ``None`` if it is missing, or ``_NO_COUNT`` if it is invalid.

    ``12.0`` is valid, because a data frame stores a column with gaps as floats.
    """
    if _is_missing(value):
        return None
    try:
        return int(value) if value == int(value) else _NO_COUNT
    except (TypeError, ValueError, OverflowError):
        return _NO_COUNT


def _span_id(value: Any) -> str | None:
    if _is_missing(value) or not value:
        return None
    return f"{int(value):016x}" if isinstance(value, Integral) else str(value).lower().removeprefix("0x")
