"""Collect a reply's bytes as they arrive."""

import threading
from collections.abc import Mapping
from contextlib import suppress

from ..calls import framing
from ..errors import MALFORMED, check_size
from ..privacy.call_texts import StreamedText
from ..privacy.quotes import CallReach
from .compression import Decompressor

_ERROR_OVERLAP_BYTES = 256  # enough for a quote, however it is escaped, that two chunks share


class ReplyBody:
    """Parses nothing before the reply is whole, unless the application may be quoting what it has so far."""

    def __init__(self, headers: Mapping[str, str], has_failed: bool, reach: CallReach | None) -> None:
        """``reach`` is ``None`` while we do not know whether this is a model's reply."""
        self._encoding = headers.get("content-encoding", "")
        self._length = headers.get("content-length", "")
        self._has_failed = has_failed
        self._reach = reach
        self._decompressor = Decompressor(self._encoding)
        self._data = bytearray()
        self._received = 0  # bytes, before they are decompressed
        self._size_when_asked = 0
        self._fault: type[Exception] | None = None  # the kind of error that made us drop the bytes
        self._marked = 0  # bytes of `_data`
        self._marking = threading.RLock()  # a span of the call's trace may end on another thread
        self._chunk_reader = framing.ChunkReader()
        self._text = StreamedText()

    def add(self, chunk: bytes, is_decoded: bool) -> None:
        if is_decoded and self._encoding:
            self._length = ""  # it counts the compressed bytes
        self._received += len(chunk)
        if self._fault is not None:
            return
        start = len(self._data)
        try:
            self._data += chunk if is_decoded else self._decompressor.feed(chunk)
            check_size(len(self._data))
        except Exception as error:
            self._fault = type(error)
            self._data.clear()
        if self._reach is None or self.is_whole():
            return
        if not start:
            self._reach.follow(self)
        # A client may raise an error as soon as it has read it, leave the reply open, and pass the error on.
        if self._has_failed or framing.may_end_with_error(self._data, start):
            self.mark_new_text()

    def show_to(self, reach: CallReach) -> None:
        """This has turned out to be a model's reply."""
        self._reach = reach
        reach.follow(self)
        if self._has_failed:
            self.mark_new_text()

    def has_doubled(self) -> bool:
        """Whether the size has doubled since this was last true. To parse only then takes linear time."""
        if len(self._data) < 2 * self._size_when_asked:
            return False
        self._size_when_asked = len(self._data)
        return True

    def is_whole(self) -> bool:
        return str(self._received) == self._length or framing.has_last_event(self._data)

    def decoded(self) -> bytes:
        if self._fault is not None:
            raise self._fault
        return bytes(self._data)

    def mark_new_text(self, is_over: bool = False) -> None:
        """Let the call's reach know what has arrived since the last time. Each byte is parsed only once."""
        if self._reach is None:
            return
        with self._marking, suppress(*MALFORMED):
            start = self._marked
            new = bytes(self._data[start:])
            self._marked += len(new)
            if not self._has_failed:
                chunks = self._chunk_reader.feed(new, is_over)
                self._reach.see_marks(self._text.marks_of(chunks))
                for error in framing.errors_in(chunks):
                    self._reach.see_error(error)
            elif new and start < framing.MAX_ERROR_BYTES:
                overlap = self._data[max(start - _ERROR_OVERLAP_BYTES, 0) : start]
                self._reach.see_error((overlap + new).decode(errors="replace"))
