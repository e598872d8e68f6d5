"""The limit on open files. A stream takes two of them, and a shell's soft limit may be as low as 256."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform != "win32":  # Windows has no such limit
    import resource

_MOST_ON_MACOS = 10_240  # its hard limit reads as infinite, but it may refuse more than this


def raise_limit() -> None:
    """Allow this process all that its hard limit does. A process that it starts later inherits that."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _MOST_ON_MACOS if hard == resource.RLIM_INFINITY else hard
        with suppress(OSError, ValueError):  # a sandbox may forbid it
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


@contextmanager
def restoring_limit() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        yield
    finally:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, before)
