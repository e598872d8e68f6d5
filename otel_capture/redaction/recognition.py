"""Which spans and log records are a GenAI library's."""

from collections.abc import Collection
from functools import lru_cache

from .allowlist import GENAI_KEY_PREFIXES, GENAI_SCOPE_PREFIXES
from .scrub import is_name

# Keys that are known to mark nothing, so that most spans cost one set operation.
_ordinary_keys: set[str] = set()
_MAX_ORDINARY_KEYS = 4096


@lru_cache(maxsize=1024)
def is_genai_scope(name: str) -> bool:
    return name.startswith(GENAI_SCOPE_PREFIXES)


def has_genai_keys(keys: Collection[str]) -> bool:
    if _ordinary_keys.issuperset(keys):
        return False
    if any(key.startswith(GENAI_KEY_PREFIXES) for key in keys):
        return True
    if len(_ordinary_keys) > _MAX_ORDINARY_KEYS:
        _ordinary_keys.clear()
    _ordinary_keys.update(filter(is_name, keys))
    return False
