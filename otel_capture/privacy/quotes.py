"""Remember the texts of model calls, as marks, wherever the application might quote them.

A call's *reach* is its trace, or its thread if the application has no span open. Errors reach further,
because applications pass them on. No trace may quote a provider's recent error, and no error may quote a
recent reply.

`CallReach` takes in the texts of one call. `quotable_in` gives what one span or log record must not quote.
"""

import threading
import time
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from ..calls.call import RequestText
from ..calls.digests.chain import EMPTY, Prefix, identity_after
from ..calls.digests.item import strict_of
from ..calls.digests.memo import Memo
from ..calls.guard import Guard
from ..calls.http_body import ReplyBody
from ..calls.items import Item, Reply
from ..calls.items.values import Fields
from ..errors import MALFORMED
from . import call_texts
from .escapes import spellings
from .names import is_id
from .quote_marks import MAX_MARKS, SHORT_QUOTE_CHARS, MarkIndex, Marks, holds_quote

NO_TRACE = 0  # the trace id of a log record, or of a call, that has no span around it
MAX_VALUE_CHARS = 200_000  # a longer value is not searched, and counts as a quote

_ERROR_LIFETIME_NS = 5 * 60 * 10**9
_MAX_OPEN_BYTES = 32 * 2**20  # for the traces that are still running
_MAX_OTHER_BYTES = 16 * 2**20  # for threads, and for traces that have ended or are not sampled
_MAX_BLIND_TRACES = 10_000
_RECENT_TRACES = 8
_NO_TEXT = frozenset({int, float, bool, type(None)})
_SCALARS = _NO_TEXT | {str}
# Upper bounds on memory in CPython: for a mark, for a `Marks` without its marks, and for an empty `_Texts`.
_MARK_BYTES = 9
_MARKS_BYTES = 400
_TEXTS_BYTES = 1200

# The marks of recent items, so that a history or a system prompt is marked once and not in every trace.
# It holds about 7 million characters that are in use. Past that, a call marks its whole history again.
_MARKS = Memo(48 * 2**20)


class _Texts:
    """The marks of the texts in one trace or thread. When it is full, it drops the older half."""

    def __init__(self) -> None:
        self.marks: dict[object, Marks] = {}  # by an item's digest, oldest first
        self.index = MarkIndex()
        self.size = _TEXTS_BYTES
        self.last_request = (0, EMPTY.identity)  # the number of items in its dialogue, and their mark
        self.streams: set[weakref.ref[CallReach]] = set()  # the calls whose replies may still be arriving

    def add(self, new: dict[object, Marks]) -> None:
        if self.size + sum(map(_bytes_of, new.values())) > MAX_MARKS * _MARK_BYTES:
            self._drop_older_half()
        for key, marks in new.items():
            if key not in self.marks:
                self.marks[key] = marks
                self.index.add(marks)
                self.size += _bytes_of(marks)

    def catch_up(self) -> None:
        for reference in tuple(self.streams):
            reach = reference()
            if reach is not None:
                reach.catch_up()

    def _drop_older_half(self) -> None:
        for key in list(self.marks):
            if self.size > MAX_MARKS * _MARK_BYTES // 2:
                self.size -= _bytes_of(self.marks.pop(key))
        self.index = MarkIndex(self.marks.values())


class _Shelf:
    """The texts of many traces or threads, in at most ``max_bytes``. The one used longest ago goes first."""

    def __init__(self, max_bytes: int, on_drop: Callable[[int], None] = lambda key: None) -> None:
        self.texts: OrderedDict[int, _Texts] = OrderedDict()
        self._max_bytes = max_bytes
        self._on_drop = on_drop
        self._size = 0

    def take(self, key: int) -> _Texts | None:
        texts = self.texts.pop(key, None)
        self._size -= texts.size if texts else 0
        return texts

    def put(self, key: int, texts: _Texts, new: dict[object, Marks]) -> None:
        """Keep ``texts``, which may be here already, and add the ``new`` marks to them."""
        self._size -= texts.size if key in self.texts else 0
        texts.add(new)
        self.texts[key] = texts
        self.texts.move_to_end(key)
        self._size += texts.size
        while self._size > self._max_bytes:
            oldest = next(iter(self.texts))
            self._on_drop(oldest)
            self.take(oldest)


class _Memory:
    """All that we remember. Change it only through ``_guard``; reading needs no lock."""

    def __init__(self) -> None:
        self.open = _Shelf(_MAX_OPEN_BYTES, on_drop=self.go_blind)
        self.other = _Shelf(_MAX_OTHER_BYTES)
        # Traces whose texts we do not know in full. There, any text may be a quote.
        self.blind: OrderedDict[int, None] = OrderedDict()
        self.replies = _Texts()
        self.errors = _Texts()
        self.errors_until = 0  # in nanoseconds since the epoch, like a span's times

    def texts_of(self, key: int) -> _Texts | None:
        return self.open.texts.get(key) or self.other.texts.get(key)

    def add(self, key: int, will_end: bool, new: dict[object, Marks]) -> _Texts:
        texts = self.texts_of(key) or _Texts()
        shelf = self.open if will_end and key not in self.other.texts else self.other
        shelf.put(key, texts, new)
        return texts

    def add_error(self, key: object, marks: Marks) -> None:
        self.errors.add({key: marks})
        self.errors_until = time.time_ns() + _ERROR_LIFETIME_NS

    def end_trace(self, trace_id: int) -> None:
        texts = self.open.texts.get(trace_id)
        if texts:
            self.other.put(trace_id, texts, {})  # first, so that another thread always finds them
            self.open.take(trace_id)

    def go_blind(self, trace_id: int) -> None:
        self.blind[trace_id] = None
        if len(self.blind) > _MAX_BLIND_TRACES:
            self.blind.popitem(last=False)


class _RecentTraces(threading.local):
    """The last few traces that made a call, or ended, on this thread."""

    def __init__(self) -> None:
        self.traces: deque[int] = deque(maxlen=_RECENT_TRACES)

    def note(self, trace_id: int) -> None:
        if trace_id and trace_id not in self.traces:
            self.traces.append(trace_id)


def forget() -> None:
    global _memory
    _memory = _Memory()


_memory = _Memory()
_guard = Guard(forget)
_this_thread = _RecentTraces()


class _OpenStream:
    def __init__(self, body: ReplyBody) -> None:
        self.body = body
        self.text = call_texts.StreamedText()
        self.lock = threading.RLock()  # a span of the call's trace may end on another thread


class CallReach:
    """Takes in the texts of one call. Make it on the thread that makes the call."""

    def __init__(self, trace_id: int, is_sampled: bool, is_forwarded: bool = False) -> None:
        """``trace_id`` is ``NO_TRACE`` if the application has no span around the call.

        A call that we only forward, as the proxy does, has no application in this process that could quote
        it. Only its own span could, so we mark just its last item, and its reply once that has ended.
        """
        self._is_forwarded = is_forwarded
        self._trace_id = trace_id
        self._key = trace_id or _thread_key()
        self._will_end = bool(trace_id) and is_sampled  # we never hear of the end of any other
        self._stream: _OpenStream | None = None
        _this_thread.note(trace_id)

    def see_request(self, text: RequestText) -> None:
        """Mark all of the request that is not yet known here: at least what is new since its parent."""
        if text.prefix is None:
            return self._see_unread_request(text)
        known = _memory.texts_of(self._key) or _Texts()
        new: dict[object, Marks] = {}
        size = 0
        parts = _unknown_parts(text, text.prefix, known)
        for key, make_marks in islice(parts, 1) if self._is_forwarded else parts:
            new[key] = _memoised(key, make_marks)
            size += _bytes_of(new[key])
            if size > MAX_MARKS * _MARK_BYTES:
                break
        texts = self._add(dict(reversed(new.items())))
        if texts:
            texts.last_request = (text.prefix.count - text.prefix.instructions.count, text.prefix.identity)

    def see_reply(self, reply: Reply, items: dict[bytes, Item]) -> None:
        """``items`` are the reply's, by their digest. There are none if it could not be digested."""
        new: dict[object, Marks] = {}
        for key, item in items.items():
            new[key] = _memoised(key, partial(call_texts.item_marks, item))
        if items:
            for key, make_marks in _keyed(call_texts.other_reply_texts(reply, items.values())):
                new[key] = _memoised(key, make_marks)
        elif reply.choices:
            with suppress(*MALFORMED):
                new[object()] = call_texts.unread_marks(reply.choices)
        self._add_reply(new)

    def see_texts(self, texts: Iterable[str]) -> None:
        """Mark the input of a call that is no conversation."""
        self._see_marks(call_texts.string_marks(texts))

    def see_chunks(self, chunks: list[Fields]) -> None:
        """Mark the reply of such a call, which may be a transcript."""
        self._see_marks(call_texts.StreamedText().marks_of(chunks))

    def see_error(self, error: str) -> None:
        marks = call_texts.error_marks(error)
        if marks:
            self._add({hash(error): marks})
            _guard.run(_memory.add_error, hash(error), marks)

    def follow(self, body: ReplyBody) -> None:
        """Call this after each chunk of a reply that goes on. We parse it only when a value is searched."""
        if self._is_forwarded:
            return
        if self._stream is None:
            self._stream = _OpenStream(body)
            texts = self._add({})
            if texts:
                texts.streams.add(weakref.ref(self, texts.streams.discard))
        # A client may raise an error as soon as it has read it, leave the reply open, and pass the error on.
        if body.may_hold_new_error():
            self._see_stream(self._stream, is_over=False)

    def end_stream(self, body: ReplyBody, is_read: bool) -> None:
        """Unless the reply was read as a whole, mark the part of it that the application got."""
        if not is_read and not body.has_failed:
            self._see_stream(self._stream or _OpenStream(body), is_over=True)
        self._stream = None

    def catch_up(self) -> None:
        stream = self._stream
        if stream is not None:
            self._see_stream(stream, is_over=False)

    def _see_stream(self, stream: "_OpenStream", is_over: bool) -> None:
        with stream.lock, suppress(*MALFORMED):
            chunks, errors = stream.body.take_new(is_over)
            marks = stream.text.marks_of(chunks)
            if marks:
                self._add_reply({object(): marks})
            for error in errors:
                self.see_error(error)

    def _see_marks(self, marks: Marks) -> None:
        if marks:
            self._add({object(): marks})

    def _see_unread_request(self, text: RequestText) -> None:
        if text.request is not None:
            with suppress(*MALFORMED):
                return self._see_marks(
                    call_texts.unread_marks([text.request.instructions, text.request.messages])
                )
        if text.is_too_large and self._trace_id:
            _guard.run(_memory.go_blind, self._trace_id)

    def _add_reply(self, new: dict[object, Marks]) -> None:
        self._add(new)
        _guard.run(_memory.replies.add, new)

    def _add(self, new: dict[object, Marks]) -> _Texts | None:
        return _guard.run(_memory.add, self._key, self._will_end, new)


def _unknown_parts(
    text: RequestText, prefix: Prefix, known: _Texts
) -> Iterator[tuple[bytes, Callable[[], Marks]]]:
    """Yield the digest of each part of a request that ``known`` lacks, and a function that marks that part.

    The last item comes first, then the instructions and the tools, and then the history from its end.
    """
    count, identity = known.last_request
    start = prefix.instructions.count + count
    dialogue = prefix.items_from(start) if start <= prefix.count else []
    if identity_after(identity, dialogue) != prefix.identity:  # it does not just extend the last request
        start = prefix.instructions.count
        dialogue = prefix.items_from(start)
    newest_first = list(enumerate(dialogue, start))[::-1]
    for index, item in chain(newest_first[:1], enumerate(prefix.instructions.items), newest_first[1:]):
        if strict_of(item) not in known.marks:
            yield strict_of(item), partial(_marks_of_item, text, index, strict_of(item))
    render = text.render
    if text.request and render and render.tool_count and render.tools_digest not in known.marks:
        yield render.tools_digest, partial(call_texts.tool_marks, text.request.tools)
    if text.request:
        others = _keyed(call_texts.other_request_texts(text.request))
        yield from (part for part in others if part[0] not in known.marks)


def _keyed(texts: Iterable[str]) -> Iterator[tuple[bytes, Callable[[], Marks]]]:
    """Give a text that is no item a key, and a function that marks it."""
    return ((b"%d" % hash(text), partial(call_texts.string_marks, [text])) for text in texts)


def _marks_of_item(text: RequestText, index: int, digest: bytes) -> Marks:
    return call_texts.item_marks(text.item(index, digest))


def _memoised(key: bytes, make_marks: Callable[[], Marks]) -> Marks:
    known = _MARKS.get(key)
    if known is None:
        made = make_marks()
        known = _bytes_of(made), made
    _MARKS.use(key, known)
    marks: Marks = known[1]
    return marks


def _bytes_of(marks: Marks) -> int:
    return _MARKS_BYTES + _MARK_BYTES * len(marks)


def _thread_key() -> int:
    return -threading.get_ident()  # no trace id is negative


def end_trace(trace_id: int) -> None:
    """Say that a trace's outermost span in this process has ended. Its texts may now make room."""
    if _memory.texts_of(trace_id):
        _this_thread.note(trace_id)
        _guard.run(_memory.end_trace, trace_id)


@dataclass(slots=True)
class Quotable:
    """The texts that one span or log record must not quote."""

    calls: list[_Texts]  # of the calls within whose reach it is
    errors: list[_Texts]  # the providers' errors, if there was one lately
    is_blind: bool

    def is_in(self, text: str | bytes, is_error: bool, is_spared: bool) -> bool:
        """Whether the text holds a quote. ``is_error`` is for a stack trace or the like."""
        if is_error:
            known = [*self.calls, *self.errors, _memory.replies]
        else:
            known = self.errors if is_spared else self.calls + self.errors
        if self.is_blind and (is_error or not is_spared):
            return True
        indexes = []
        for texts in known:
            if texts.streams:
                texts.catch_up()
            if texts.marks:
                indexes.append(texts.index)
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        return bool(indexes) and (len(text) > MAX_VALUE_CHARS or holds_quote(spellings(text), indexes))


def may_hold_quote(value: object) -> bool:
    """A quick first test. A number cannot, and nor can a short string or an id."""
    if type(value) is str:
        return len(value) >= SHORT_QUOTE_CHARS and (" " in value or not is_id(value))
    if type(value) is tuple and _SCALARS.issuperset(map(type, value)):  # such as the finish reasons
        return any(map(may_hold_quote, value))
    return type(value) not in _NO_TEXT


def quotable_in(trace_id: int, start_time: int, may_hold_error: bool) -> Quotable | None:
    """Return what a span or log record on this thread must not quote, or ``None`` if there is nothing.

    Its start counts, not its end, because a span may record an error and then stay open for hours.
    """
    memory = _memory
    thread = _thread_key()
    calls = []
    # A record outside any trace often tells of a trace that has just ended on its thread.
    for key in (thread, trace_id) if trace_id else (thread, *_this_thread.traces):
        texts = memory.texts_of(key)
        if texts:
            calls.append(texts)
    errors = [memory.errors] if start_time <= memory.errors_until else []
    is_blind = trace_id in memory.blind
    return Quotable(calls, errors, is_blind) if calls or errors or is_blind or may_hold_error else None
