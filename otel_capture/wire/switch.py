"""Whether the wire is on, and which provider gets its spans. A process has one wire for all its providers."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace import TracerProvider

from .. import settings
from . import adapters

_is_chosen = False  # someone has asked for the present state, so no default may change it


def is_wanted(given: bool | None) -> bool:
    """The argument decides, else an earlier choice, else the variable."""
    if given is None and _is_chosen:
        return adapters.current_provider() is not None
    return settings.wire(given)


def choose(provider: TracerProvider | None) -> None:
    """Send the calls to ``provider`` until the next choice. ``None`` switches the wire off."""
    global _is_chosen
    _is_chosen = True
    adapters.send_calls_to(provider)


def offer(provider: TracerProvider) -> None:
    """Send the calls to ``provider``, unless there was a choice or the global provider gets them."""
    if not _is_chosen and adapters.current_provider() is not trace.get_tracer_provider():
        adapters.send_calls_to(provider)


@contextmanager
def chosen(provider: TracerProvider | None) -> Iterator[None]:
    """Like ``choose``, for the length of a block."""
    global _is_chosen
    was_chosen = _is_chosen
    before = adapters.current_provider()
    choose(provider)
    try:
        yield
    finally:
        _is_chosen = was_chosen
        adapters.send_calls_to(before)
