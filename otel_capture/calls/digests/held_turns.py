"""Count a model's repeated tool calls where the server holds the history, and no request shows them."""

from dataclasses import replace

from .chain import Turn, repeats_after
from .memo import Memo

_MAX_BYTES, _VALUE_BYTES = 2**20, 500


class HeldTurns:
    """Remembers the latest tool calls of each history, by the id under which the server holds it."""

    def __init__(self) -> None:
        self._memo = Memo(_MAX_BYTES)

    def after(self, history_id: str, turn: Turn) -> Turn:
        """Return ``turn`` with the streak and cycle that it has at the end of that history."""
        known = self._memo.get(_key(history_id))
        if known is None:
            return turn
        calls, runs = repeats_after(known[1], known[2], turn.item.calls)
        return replace(turn, calls=calls, runs=runs)

    def keep(self, history_id: str, turn: Turn) -> None:
        self._memo.put({_key(history_id): (_VALUE_BYTES, turn.calls, turn.runs)}, _VALUE_BYTES, {})


def _key(history_id: str) -> bytes:
    return hash(history_id).to_bytes(8, "little", signed=True)
