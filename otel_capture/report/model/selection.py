"""Which calls a report is about."""

from typing import NamedTuple


class Selection(NamedTuple):
    since: int | None = None
    """In microseconds since 1970, like `until`."""
    until: int | None = None
    where: tuple[tuple[str, str], ...] = ()
    """Keys of a span or of its resource, each with the value that it must have."""
    by: str | None = None
    """What to split the bill by."""


EVERYTHING = Selection()
