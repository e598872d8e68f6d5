"""Which spans and log records are a GenAI library's, and which values look like a conversation's text."""

from collections.abc import Collection, Iterator, Mapping

from .. import attributes
from . import allowlist, libraries
from .names import is_identifier, is_name
from .scrub import is_allowed

# Keys that are known to mark nothing, so that most spans cost one set operation.
_ordinary_keys: set[str] = set()
_scopes: dict[str, bool] = {}
_MAX_REMEMBERED = 4096


def is_genai_scope(name: str) -> bool:
    known = _scopes.get(name)
    if known is None:
        if len(_scopes) > _MAX_REMEMBERED:
            _scopes.clear()
        known = _scopes[name] = f"{name}.".startswith(libraries.GENAI_SCOPE_PREFIXES)
    return known


def is_genai_span(scope: str, name: str, fields: Mapping[str, object]) -> bool:
    return is_genai_scope(scope) or has_genai_fields(fields) or name.startswith(libraries.GENAI_NAME_PREFIXES)


def has_genai_fields(fields: Mapping[str, object]) -> bool:
    """Whether there is a GenAI key, or a long text where the id of a conversation or the like belongs."""
    return has_genai_keys(fields) or any(
        key.startswith(libraries.CONTEXT_KEY_PREFIXES) and is_prose(key, value)
        for key, value in fields.items()
    )


def has_genai_keys(keys: Collection[str]) -> bool:
    if _ordinary_keys.issuperset(keys):
        return False
    for key in keys:
        if key.startswith(libraries.GENAI_KEY_PREFIXES) and not key.startswith(
            libraries.CONTEXT_KEY_PREFIXES
        ):
            return True
    if len(_ordinary_keys) > _MAX_REMEMBERED:
        _ordinary_keys.clear()
    _ordinary_keys.update(filter(is_identifier, keys))
    return False


def has_genai_content(fields: Mapping[str, object]) -> bool:
    """Whether a GenAI key holds more than an id. Ids do not count, as baggage copies them to any span."""
    return any(
        key.startswith(libraries.GENAI_KEY_PREFIXES)
        and not is_allowed(key, value)
        and not (key.endswith((".id", "_id")) and is_identifier(value))
        for key, value in fields.items()
    )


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
