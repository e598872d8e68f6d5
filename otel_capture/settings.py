"""The environment variables. A constructor argument overrides its variable.

A bad argument raises, as the programmer is there to see it. A bad variable gets one warning and the
default, as the application must start.
"""

import logging
import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

Key = bytes | str | None
SpanKey = Key | Literal[False]  # None stands for the default key, and False for no key
Globs = str | Iterable[str] | None
FilePath = str | os.PathLike[str]

KEY = "OTEL_CAPTURE_KEY"
UNKEYED = "OTEL_CAPTURE_UNKEYED"
KEEP = "OTEL_CAPTURE_KEEP"
EVERY_SPAN = "OTEL_CAPTURE_EVERY_SPAN"
SPARE = "OTEL_CAPTURE_SPARE"
LINEAGE_MAX_BYTES = "OTEL_CAPTURE_LINEAGE_MAX_BYTES"
FILE = "OTEL_CAPTURE_FILE"
WIRE = "OTEL_CAPTURE_WIRE"
DIMENSIONS = "OTEL_CAPTURE_DIMENSIONS"
PRICES = "OTEL_CAPTURE_PRICES"
DEBUG_EXCHANGES = "OTEL_CAPTURE_DEBUG_EXCHANGES"

DEFAULT_LINEAGE_MAX_BYTES = 64 * 2**20

_TRUE, _FALSE = ("1", "true", "yes"), ("0", "false", "no")
_ATTRIBUTE_KEY = re.compile(r"[\w.:/-]{1,64}", re.ASCII)

logger = logging.getLogger("otel_capture")
_warned: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        logger.warning(message)


@cache
def version() -> str | None:
    """Our release, for the instrumentation scope. A checkout that is not installed has none."""
    from importlib import metadata

    try:
        return metadata.version("otel-capture")
    except metadata.PackageNotFoundError:
        return None


def debug_exchanges_enabled() -> bool:
    """Whether the exchange ring is on: ``OTEL_CAPTURE_DEBUG_EXCHANGES`` is ``1``, ``true`` or ``yes``."""
    return os.environ.get(DEBUG_EXCHANGES, "").strip().lower() in _TRUE


def file() -> str | None:
    return os.environ.get(FILE) or None


def key_bytes(key: Key) -> bytes | None:
    if key is None:
        return None
    if not isinstance(key, (bytes, str)):
        raise TypeError(f"key must be bytes or str, not {type(key).__name__}")
    if not key:
        raise ValueError("key must not be empty")
    return key if isinstance(key, bytes) else key.encode("utf-8", "surrogatepass")


def key(given: SpanKey) -> bytes | Literal[False] | None:
    """The key that the user has set, ``False`` if they want none, or ``None`` if they have not said."""
    if given is False:
        return False
    if given is not None:
        return key_bytes(given)
    value = os.environ.get(KEY)
    is_unkeyed = _flag(UNKEYED, default=False)
    if value:
        if is_unkeyed:
            warn_once(f"{UNKEYED} is ignored, because {KEY} is set")
        return os.fsencode(value)
    if is_unkeyed:
        return False
    if value == "":
        warn_once(f"{KEY} is empty; using the default key")
    return None


def keep(given: Globs) -> list[str]:
    return _globs("keep", KEEP, given)


def spare(given: Globs) -> list[str]:
    return _globs("spare", SPARE, given)


def dimensions(given: Globs) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(_globs("dimensions", DIMENSIONS, given)))
    if all(map(_ATTRIBUTE_KEY.fullmatch, keys)):
        return keys
    rule = "must be whole attribute keys, such as tenant.id"
    if given is not None:
        raise ValueError(f"dimensions {rule}")
    warn_once(f"{DIMENSIONS} {rule}; leaving out the others")
    return tuple(filter(_ATTRIBUTE_KEY.fullmatch, keys))


def prices(given: FilePath | None) -> str | None:
    if given is None:
        return os.environ.get(PRICES) or None
    if not isinstance(given, (str, os.PathLike)):
        raise TypeError(f"prices must be the path of a price file, not {type(given).__name__}")
    return os.fspath(given)


def _globs(argument: str, variable: str, given: Globs) -> list[str]:
    globs = os.environ.get(variable, "") if given is None else given
    listed = globs.split(",") if isinstance(globs, str) else list(globs)
    if not all(isinstance(glob, str) for glob in listed):
        raise TypeError(f"{argument} must be a string of comma-separated globs, or a list of globs")
    return [glob.strip() for glob in listed if glob.strip()]


def every_span(given: bool | None) -> bool:
    return _switch("every_span", EVERY_SPAN, given, default=False)


def wire(given: bool | None) -> bool:
    return _switch("wire", WIRE, given, default=True)


def _switch(argument: str, variable: str, given: bool | None, *, default: bool) -> bool:
    if given is not None:
        if not isinstance(given, bool):
            raise TypeError(f"{argument} must be a bool, not {type(given).__name__}")
        return given
    return _flag(variable, default=default)


def _flag(variable: str, *, default: bool) -> bool:
    value = os.environ.get(variable, "").strip().lower()
    if value in _TRUE + _FALSE:
        return value in _TRUE
    if value:
        warn_once(f"{variable} must be true or false; using {str(default).lower()}")
    return default


def lineage_max_bytes(given: int | None) -> int:
    if given is not None:
        if type(given) is not int or given <= 0:
            raise ValueError("the lineage index's size must be a positive number of bytes")
        return given
    value = os.environ.get(LINEAGE_MAX_BYTES, "").strip()
    if value.isascii() and value.isdigit() and len(value) < 20 and int(value) > 0:
        return int(value)
    if value:
        warn_once(
            f"{LINEAGE_MAX_BYTES} must be a positive number of bytes; using {DEFAULT_LINEAGE_MAX_BYTES}"
        )
    return DEFAULT_LINEAGE_MAX_BYTES
