"""Passing errors: a provider's error quotes the prompt, and each span and log that it passes repeats it.

An error is remembered as hashes of runs of its words, so that no text is held, and so that it is still
known inside another error's message, in a stack trace, or with its quotes escaped.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..guard import Guard
from .prose import texts_in
from .scrub import is_allowed

NO_TRACE = 0  # the id that a log record has once the error has left its last span

_RUN_WORDS = 8
_MAX_RUNS = 64  # of one message
_MAX_ERRORS = 16  # of one trace
_MAX_TRACES = 1024
_MIN_TELLING_CHARS = 16  # a shorter message, such as "timeout", turns up anywhere by chance

_ERROR_KEY = re.compile("error|exception", re.IGNORECASE)
_WORD = re.compile(r"\w+")
# What all stack traces have in common, and escapes.
_NO_MESSAGE = re.compile(
    r'^([ |]*)File ".*\n(?:\1  .*\n)*|^[ |]*(?:Traceback \(|The above exception|During handling).*|\\+[nrt]',
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Message:
    run_words: int
    runs: frozenset[int]
    is_telling: bool


@dataclass(frozen=True, slots=True)
class PassingErrors:
    messages: tuple[Message, ...] = ()

    def plus(self, texts: Iterable[str]) -> "PassingErrors":
        return self._with(filter(None, map(_message, texts)))

    def _with(self, messages: Iterable[Message]) -> "PassingErrors":
        return PassingErrors(tuple(dict.fromkeys((*messages, *self.messages)))[:_MAX_ERRORS])

    def are_in(self, value: object, is_about_an_error: bool) -> bool:
        sought = [message for message in self.messages if message.is_telling or is_about_an_error]
        for text in texts_in(value) if sought else ():
            words = _words(str(text))
            for length in {message.run_words for message in sought}:
                runs = set(_runs(words, length))
                if not all(runs.isdisjoint(message.runs) for message in sought):
                    return True
        return False

    def keys_in(self, fields: Mapping[str, Any]) -> list[str]:
        """The keys that quote one. If a stack trace does, its message goes too; the type never does."""
        texts = [key for key, value in fields.items() if any(texts_in(value)) and not is_allowed(key, value)]
        of_error = list(filter(_ERROR_KEY.search, texts))
        found = of_error if any(self.are_in(fields[key], True) for key in of_error) else []
        return found + [key for key in texts if key not in of_error and self.are_in(fields[key], False)]


by_trace: dict[int, PassingErrors] = {}  # oldest first
_guard = Guard(by_trace.clear)


def remember(trace_id: int, texts: Iterable[str]) -> None:
    if messages := PassingErrors().plus(texts).messages:
        _guard.run(_remember, trace_id, messages)


def remember_reply(trace_id: int, body: object) -> None:
    """Remember the strings of a failed reply. ``body`` is its parsed JSON, or its text if it is not JSON."""
    remember(trace_id, texts_in(body))


def _remember(trace_id: int, messages: tuple[Message, ...]) -> None:
    for trace in (trace_id, NO_TRACE):
        by_trace[trace] = by_trace.get(trace, PassingErrors())._with(messages)
    if len(by_trace) > _MAX_TRACES:
        del by_trace[next(filter(None, by_trace))]


def messages_in(fields: Mapping[str, Any]) -> list[str]:
    """An error without words of its own may still have a cause, which only its stack trace shows."""
    for key in ("exception.message", "error.message"):
        if isinstance(text := fields.get(key), str) and _WORD.search(text):
            return [text]
    stack_trace = fields.get("exception.stacktrace")
    return [stack_trace.rstrip().rpartition("\n")[0]] if isinstance(stack_trace, str) else []


def _message(text: str) -> Message | None:
    words = _words(text)
    if not words:
        return None
    length = min(len(words), _RUN_WORDS)
    runs = list(_runs(words, length))
    # The start is what survives a length limit; the rest is sampled.
    half = _MAX_RUNS // 2
    sample = runs[:half] + runs[half :: len(runs) // half + 1]
    return Message(length, frozenset(sample), len(text) >= _MIN_TELLING_CHARS)


def _words(text: str) -> list[str]:
    return _WORD.findall(_NO_MESSAGE.sub(" ", text))


def _runs(words: Sequence[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(length)), strict=False))
