"""Remember the errors of model calls, so that they can be taken off the application's spans and logs.

A provider's error often quotes the prompt, and the application then records, logs or raises it again. We
call that a *passing error*. Only hashes of its phrases are kept; `quotes` says which.
"""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from ..guard import Guard
from . import quotes
from .prose import texts_in
from .scrub import is_allowed

NO_TRACE = 0  # the trace id of a log record, or of a call, that has no span around it

_LIFETIME_NS = 5 * 60 * 10**9  # outside the error's own trace
_MAX_MARKS = 100_000
_MAX_TRACES = 1024
_MAX_UNMARKED = 4096
_LONG_WORD = 16  # a shorter one, such as "orders", turns up anywhere by chance

_ERROR_KEY = re.compile("error|exception", re.IGNORECASE)
_LETTER = re.compile(r"\w")

# Times are in nanoseconds since the epoch, like a span's.
by_trace: dict[int, int] = {}  # the time of each trace's first error; empty if there has been no error
_marks: dict[int, int] = {}  # the time of the last error that had each mark
_last_error_time = 0
# A memo, because most spans repeat the same strings: the hashes of strings in which no mark was found.
_unmarked: set[int] = set()


def remember(trace_id: int, texts: Iterable[str]) -> None:
    """Remember the messages of an error that happened just now."""
    marks: list[int] = []
    for text in dict.fromkeys(texts):
        if phrases := quotes.telling_phrases(text):
            marks += map(hash, phrases)
        elif word := quotes.only_word(text):  # too little to go by in other traces
            marks += hash((trace_id, word)), hash((NO_TRACE, word))
    if marks:
        _guard.run(_store, trace_id, marks)


def remember_reply(trace_id: int, body: object) -> None:
    """Remember a failed reply, or a stream's error event. ``body`` is its parsed JSON, or else its text."""
    remember(trace_id, [str(body)])


def _store(trace_id: int, marks: list[int]) -> None:
    global _last_error_time, _unmarked
    now = _last_error_time = time.time_ns()
    _marks.update(dict.fromkeys(marks, now))
    _unmarked = set()
    if len(_marks) > _MAX_MARKS:  # keep the newest three quarters, so that sorting is rare
        for mark in sorted(_marks, key=_marks.__getitem__)[: -_MAX_MARKS * 3 // 4]:
            del _marks[mark]
    by_trace.setdefault(trace_id, now)
    if len(by_trace) > _MAX_TRACES:
        del by_trace[next(iter(by_trace))]


def forget() -> None:
    by_trace.clear()
    _marks.clear()


_guard = Guard(forget)


@dataclass(frozen=True, slots=True)
class PassingErrors:
    """The errors that one span or log record may quote: all that happened at ``since`` or later."""

    trace_id: int
    since: int

    def are_in(self, value: object, is_about_an_error: bool) -> bool:
        """Whether a string in the value quotes one of them."""
        return any(self._are_in_text(text, is_about_an_error) for text in texts_in(value))

    def _are_in_text(self, text: str | bytes, is_about_an_error: bool) -> bool:
        unmarked = _unmarked  # taken first, so that another thread's new error discards what we add
        if hash(text) in unmarked:
            return False
        words = quotes.words_of(str(text))
        lone_words = [word for word in words if hash((NO_TRACE, word)) in _marks]
        marks = list(filter(_marks.__contains__, map(hash, quotes.phrases_in(words))))
        if not marks and not lone_words:
            if len(unmarked) >= _MAX_UNMARKED:
                unmarked.clear()
            unmarked.add(hash(text))
        marks += (hash((self.trace_id, w)) for w in lone_words if is_about_an_error or len(w) >= _LONG_WORD)
        return any(_marks.get(mark, -inf) >= self.since for mark in marks)

    def keys_in(self, fields: Mapping[str, Any]) -> list[str]:
        """The keys that quote one. If a stack trace does, its message goes too, but never the type."""
        texts = [key for key, value in fields.items() if not is_allowed(key, value)]
        of_error = [key for key in filter(_ERROR_KEY.search, texts) if any(texts_in(fields[key]))]
        found = of_error if any(self.are_in(fields[key], True) for key in of_error) else []
        return found + [key for key in texts if key not in of_error and self.are_in(fields[key], False)]


def passing(trace_id: int, start_time: int) -> PassingErrors | None:
    """The errors to look for in a span or log record that began at ``start_time``, if there are any.

    The start counts, not the end, because a span may record an error and then stay open for hours.
    """
    if not by_trace:
        return None
    since = start_time - _LIFETIME_NS
    if trace_id != NO_TRACE:
        since = min(since, by_trace.get(trace_id, since))
    return PassingErrors(trace_id, since) if since <= _last_error_time else None


def messages_in(fields: Mapping[str, Any]) -> list[str]:
    """The error's message in these attributes. If it has none, the stack trace, which shows its causes."""
    for key in ("exception.message", "error.message"):
        if isinstance(text := fields.get(key), str) and _LETTER.search(text):
            return [text]
    stack_trace = fields.get("exception.stacktrace")
    return [stack_trace.rstrip().rpartition("\n")[0]] if isinstance(stack_trace, str) else []
