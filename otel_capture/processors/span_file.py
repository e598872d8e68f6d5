"""Spans as lines of OTLP JSON, in a file that many processes share.

A span is written as it ends, on the same thread, so that no exit loses one. If a kill or a full disk tears a
line, only that span is lost. If the file cannot be written, we warn once, and the application runs on.
"""

import base64
import os
from contextlib import suppress

import orjson
from opentelemetry.sdk.trace import ReadableSpan

from .. import settings
from .sdk import providers
from .sdk.unsampled import CallKeeper

_ID_FIELDS = ("traceId", "spanId", "parentSpanId")
# A named pipe that nobody reads must not hang the application.
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NONBLOCK", 0)


class SpanFileProcessor(CallKeeper):
    """Appends each span as the exporters get it, so it belongs after the processors that remove text.

    A span is one write, made as it ends. Nothing is queued and no file stays open, so a fork, a kill or a
    rotation of the file loses no span and repeats none.
    """

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)  # the application may change its directory

    def on_end(self, span: ReadableSpan) -> None:
        if span.context is None or not (span.context.trace_flags.sampled or self.keeps_unsampled):
            return
        try:
            append(self.path, otlp_line(span))
        except OSError as error:
            settings.warn_once(f"Spans cannot be written to {self.path!r}: {error.strerror}")
        except Exception as error:
            settings.warn_once(f"A span was left out of {self.path!r} ({type(error).__name__})")


def keep_unsampled_calls(provider: object) -> None:
    """Have the provider's span file, if it has one, take the calls that the sampler drops too."""
    for processor in providers.span_processors(provider):
        if isinstance(processor, SpanFileProcessor):
            processor.keeps_unsampled = True


def append(path: str, lines: bytes) -> None:
    """Append in one write. If a writer was killed in the middle of a line, start a new line first."""
    with open(os.open(path, _APPEND, 0o666), "ab") as file:
        file.write(b"\n" + lines if _ends_in_a_torn_line(path, file.fileno()) else lines)


def _ends_in_a_torn_line(path: str, appending: int) -> bool:
    size = os.fstat(appending).st_size
    if size and os.path.isfile(path):
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # we may be allowed only to write
            file.seek(size - 1)
            if file.read(1) != b"\n":
                # A line that another process is writing looks torn too. An empty write waits for its end.
                os.write(appending, b"")
                return os.fstat(appending).st_size == size
    return False


def otlp_line(span: ReadableSpan) -> bytes:
    """OTLP JSON is protobuf's JSON, but with numbers for enums, and ids in hex."""
    # Imported only when needed: protobuf is slow to load.
    from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    document = MessageToDict(encode_spans([span]), use_integers_for_enums=True)
    (encoded,) = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for holder in (encoded, *encoded.get("links", ())):
        for field in holder.keys() & _ID_FIELDS:
            holder[field] = base64.b64decode(holder[field]).hex()
    return orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)
