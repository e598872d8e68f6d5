"""Whether an attribute looks like a conversation's text: what the warning and ``audit`` look for."""

from collections.abc import Iterator, Mapping

from .. import attributes
from . import allowlist
from .names import is_name
from .scrub import is_allowed

MAX_CHARS = 200

# The standard conventions' keys that are long by nature. Bodies and the GenAI conventions are not here.
_STANDARD_KEY_PREFIXES = (
    "aws.dynamodb.",
    "aws.s3.",
    "aws.sqs.queue.url",
    "code.",
    "db.connection_string",
    "db.operation.parameter.",
    "db.query.parameter.",
    "db.query.summary",
    "db.query.text",
    "db.statement",
    "error.message",
    "exception.message",
    "exception.stacktrace",
    "file.",
    "graphql.document",
    "http.request.header.",
    "http.response.header.",
    "http.target",
    "http.url",
    "http.user_agent",
    "logfire.metrics",  # sums of metrics, which Logfire puts on the application's spans
    "process.",
    "rpc.grpc.",
    "rpc.request.",
    "rpc.response.",
    "tls.",
    "url.",
    "user_agent.",
)


def is_prose(key: str, value: object) -> bool:
    """Whether a value has over 200 characters, and its key is not one that is known to hold long values."""
    return (
        text_size(value) > MAX_CHARS
        and not key.startswith(_STANDARD_KEY_PREFIXES)
        and not (key in allowlist.KEPT_STRING_KEYS and is_name(value))
        and not (key in attributes.ALL and is_allowed(key, value))
    )


def text_size(value: object) -> int:
    return sum(map(len, texts_in(value)))


def texts_in(value: object) -> Iterator[str | bytes]:
    """The value's own text, or that of the lists and maps inside it."""
    waiting = [value]
    while waiting:
        inner = waiting.pop()
        if isinstance(inner, (str, bytes)):
            yield inner
        elif isinstance(inner, (list, tuple)):
            waiting.extend(inner)
        elif isinstance(inner, Mapping):
            waiting.extend(inner.values())
