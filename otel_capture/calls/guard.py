"""A lock for code that runs inside other people's processes."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

_guards: "weakref.WeakSet[Guard]" = weakref.WeakSet()


class Guard:
    """A lock that runs one function at a time, and avoids two deadlocks of a plain lock.

    First, a finaliser or a signal handler may end a span on the thread that already holds the lock. That
    second function is not run. Second, the process may fork while another thread holds the lock. The child
    then calls ``reset``, because the guarded state may be half changed.
    """

    def __init__(self, reset: Callable[[], None]) -> None:
        self._reset = reset
        self._lock = threading.RLock()
        self._busy = False
        _guards.add(self)

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result | None:
        """The function's result, or ``None`` if this thread is already inside."""
        with self._lock:
            if self._busy:
                return None
            try:
                self._busy = True
                return function(*arguments)
            except BaseException:
                self._reset()
                raise
            finally:
                self._busy = False

    def _after_fork(self) -> None:
        self._lock = threading.RLock()
        if self._busy:
            self._busy = False
            self._reset()


def _after_fork() -> None:
    for guard in list(_guards):
        guard._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
