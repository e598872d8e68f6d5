"""One adapter for each HTTP library. Each patches its library to show us the bytes that pass through it.

An adapter changes no byte, holds back no chunk, and reads nothing that the application does not. Read
`httpx.py` first. `sending.py`, `body_taps.py` and `reply_taps.py` have what the adapters share.
"""

from collections.abc import Callable
from functools import cache, partial
from types import ModuleType

from opentelemetry.trace import TracerProvider

from ...settings import warn_once
from . import aiohttp, httpx, sending, urllib, urllib3

_PATCHES = {
    "httpx": httpx.patch,
    "httpx2": httpx.patch,
    "aiohttp": aiohttp.patch,
    "urllib3": urllib3.patch,
    "urllib.request": urllib.patch,
}


def current_provider() -> TracerProvider | None:
    return sending.tracer_provider


def send_calls_to(provider: TracerProvider | None) -> None:
    """Trace this process's model calls on ``provider``. With ``None``, the patches pass every request by."""
    sending.tracer_provider = provider
    if provider is not None:
        _patch_libraries()


@cache
def _patch_libraries() -> None:
    """Patch each library now if it is imported, and else when the application imports it."""
    import wrapt  # slow to load, and needed only here

    for name, patch in _PATCHES.items():
        wrapt.register_post_import_hook(partial(_try_to_patch, patch), name)


def _try_to_patch(patch: Callable[[ModuleType], None], library: ModuleType) -> None:
    try:
        patch(library)
    except Exception as error:
        warn_once(
            f"Model calls cannot be read from this release of {library.__name__} ({type(error).__name__})"
        )
