"""How the digests of each cell compare with those of the raw requests."""

from dataclasses import dataclass

from tests.matrix import runs
from tests.matrix.calls import Call, calls_of
from tests.matrix.setups import SETUPS

# From the worst to the best. A column shows the worst of its calls.
DIFFERS, NO_SPAN, INCOMPLETE, ABSENT, EQUAL = ORDER = ("differs", "no span", "incomplete", "absent", "equal")

FINGERPRINTS = tuple(
    f"fingerprint.{name}"
    for name in ("conversation", "assistant", "history", "next_history", "next_assistant")
)
CACHE = ("cache.status", "cache.reusable_tokens", "cache.missed_tokens")
_REPLAY = ("replay.item_count", "replay.source_digest", "replay.instructions_digest")


@dataclass(frozen=True, slots=True)
class Column:
    acts: tuple[str, ...]
    attributes: tuple[str, ...]
    run: str = runs.CAPTURED
    first_call: int = 0


COLUMNS = {
    "Fingerprints": Column(("plain", "streamed"), FINGERPRINTS),
    "Replay": Column(("plain", "streamed"), _REPLAY),
    "Tools": Column(("plain", "streamed"), ("replay.tools_digest", "replay.render_digest")),
    "Cache": Column(("plain", "streamed"), CACHE, first_call=1),
    "No reply": Column(("refused", "abandoned"), FINGERPRINTS),
    "Images": Column(("rich", "large"), FINGERPRINTS),
    "Reasoning": Column(("rich",), (*_REPLAY, "replay.render_digest")),
    "Tool errors": Column(("failing",), FINGERPRINTS),
    "200 messages": Column(("long",), FINGERPRINTS),
    "1 KB values": Column(("plain",), FINGERPRINTS, runs.LIMITED),
}


def outcome(name: str, api: str, column: Column) -> str | None:
    """Return `None` if the cell has none of the column's acts."""
    if column.run not in runs.kinds(name):
        return None
    run = runs.result(name, column.run)
    found = []
    for play in (f"{api}.{act}" for act in column.acts):
        if play in SETUPS[name].plays():
            found += [
                compare(call, column.attributes) for call in calls_of(run, play)[column.first_call :]
            ] or [NO_SPAN]
    return min(found, key=ORDER.index, default=None)


def compare(call: Call, attributes: tuple[str, ...]) -> str:
    found = {key: value for key, value in call.found.items() if value != "unreported"}
    if found["status"] != "ok":  # a call that was not read has no reference, and so never misses
        found.pop("cache.status", None)
        found.pop("cache.missed_tokens", None)
    if any(key in found and found[key] != call.raw.get(key) for key in attributes):
        return DIFFERS
    if call.found["status"] == "incomplete":
        return INCOMPLETE
    return ABSENT if any(key in call.raw and key not in found for key in attributes) else EQUAL
