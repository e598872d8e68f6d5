"""Scale what was found in a sample up to all the calls, so that it can stand beside their bill."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple, TypeVar

from ..model.calls import ReportedCall
from .conversations import Conversation

_Table = TypeVar("_Table")
_COUNTS = {
    *("calls", "conversations", "rewrites", "harmless", "joined", "statuses", "cache"),
    *("unmeasured", "unpriced", "unlisted_tools", "assumed_zeros", "summaries_unseen"),
}


class Scale(NamedTuple):
    """How many times the sample's calls, input tokens and input cost go into those of all calls."""

    calls: float
    tokens: float
    usd: float

    def of(self, name: str) -> float:
        """The factor for a field, by its name."""
        if name.endswith("usd"):
            return self.usd
        if name.endswith("tokens"):
            return self.tokens
        return self.calls if name in _COUNTS else 1


def scaled(table: _Table, scale: Scale) -> _Table:
    """Scale the figures in a row, or in a list of rows. Single calls and conversations stay as they are."""
    result: _Table = _scaled(table, scale, 1)
    return result


def _scaled(value: Any, scale: Scale, factor: float) -> Any:
    if type(value) is int:
        return round(value * factor)
    if type(value) is float:
        return value * factor
    if type(value) is dict:
        return {key: _scaled(inner, scale, factor) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_scaled(inner, scale, factor) for inner in value)
    if is_dataclass(value) and not isinstance(value, type | ReportedCall | Conversation):
        names = [field.name for field in fields(value) if field.init]
        return replace(
            value, **{name: _scaled(getattr(value, name), scale, scale.of(name)) for name in names}
        )
    return value
