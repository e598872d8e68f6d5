"""Which spans and log records are a GenAI library's."""

from collections.abc import Collection, Mapping

from . import libraries
from .names import is_identifier
from .prose import is_prose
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
