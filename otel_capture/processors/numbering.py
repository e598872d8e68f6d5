"""Number the calls, sampled or not, so that a report can tell when spans are missing.

Each provider counts on its own, under its own id, because two providers may export to different places.
"""

import os
import threading
from weakref import WeakKeyDictionary

from .. import attributes
from .sdk import spans, unsampled
from .sdk.spans import SdkSpan


class _Counter:
    def __init__(self, may_drop_calls: bool) -> None:
        self._id = os.urandom(8).hex()  # not from `random`, which the application may have seeded
        self._may_drop_calls = may_drop_calls
        self._calls = 0
        self._unsampled = 0  # since the last call that was kept
        self._lock = threading.RLock()  # the garbage collector may end another call while we hold it

    def next(self, is_kept: bool) -> dict[str, str | int]:
        with self._lock:
            self._calls += 1
            number = self._calls
            before = self._unsampled
            self._unsampled = 0 if is_kept else before + 1
        fields: dict[str, str | int] = {attributes.PROCESS_ID: self._id, attributes.CALL_NUMBER: number}
        # The numbers alone cannot tell a sample's first call from that of a rotated file.
        if before or self._may_drop_calls:
            fields[attributes.UNSAMPLED_BEFORE] = before
        return fields


_counters: WeakKeyDictionary[object, _Counter] = WeakKeyDictionary()


def number(span: SdkSpan) -> dict[str, str | int]:
    """Return the attributes of the next call. Ask only for a span that is a call's row."""
    provider = spans.pipeline_of(span) or type(span)  # the copy of an ended span does not know its provider
    counter = _counters.get(provider)
    if counter is None:
        counter = _counters.setdefault(provider, _Counter(unsampled.may_drop_calls(span)))
    return counter.next(span.context.trace_flags.sampled or unsampled.is_kept(span))


def start_again(pipeline: object) -> None:
    """Have one provider count from 1, under a new id."""
    if pipeline in _counters:
        del _counters[pipeline]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_counters.clear)
