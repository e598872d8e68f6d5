"""Run the tasks of a long job in worker processes. The first tasks run here, so a short job starts none."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from typing import TypeVar

_TASKS_BEFORE_WORKERS = 32
# One process feeds all the workers. More of them would only wait for it, and each takes memory.
_MOST_WORKERS = 3
# Some sandboxes have no semaphores or allow no new process, and a worker can be killed.
_NO_WORKERS = (OSError, NotImplementedError, BrokenExecutor)
_LARGEST_REUSED_BLOCK = 1 << 24

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Workers:
    def __init__(self) -> None:
        self._count = min(_cores(), _MOST_WORKERS)
        self._tasks = 0
        self._pool: ProcessPoolExecutor | None = None

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
        """Like the built-in `map`, but workers run a few tasks ahead. If they fail, tasks run here."""
        pending: deque[tuple[_Task, Future[_Result] | None]] = deque()

        def oldest() -> _Result:
            task, future = pending.popleft()
            with suppress(BrokenExecutor):
                if future:
                    return future.result()
            return function(task)

        for task in tasks:
            pending.append((task, self._submit(function, task)))
            if len(pending) > 2 * self._count:
                yield oldest()
        while pending:
            yield oldest()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _submit(self, function: Callable[[_Task], _Result], task: _Task) -> Future[_Result] | None:
        self._tasks += 1
        if self._tasks <= _TASKS_BEFORE_WORKERS or self._count == 1:
            return None
        try:
            if not self._pool:
                _reuse_large_blocks()
                # Forking is unsafe when the caller has threads, and would copy the calls read so far.
                self._pool = ProcessPoolExecutor(
                    self._count, multiprocessing.get_context("spawn"), _set_up_worker
                )
            return self._pool.submit(function, task)
        except _NO_WORKERS:
            self._count = 1
            return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _set_up_worker() -> None:
    """Make a worker ignore Ctrl-C, which the parent process handles, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()
    _reuse_large_blocks()


def _reuse_large_blocks() -> None:
    """Allocate and free one large block, so that glibc reuses freed memory for all smaller ones.

    Otherwise every copy of a task, on its way to a worker, gets fresh pages from the kernel, which is slow.
    See M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(_LARGEST_REUSED_BLOCK)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
