"""Run the tasks of a long job in worker processes. The first tasks run here, so a short job starts none.

Each worker has a pipe and one task at a time. The standard library's pools need threads, and hang when one
cannot start, as under a tight limit on memory.
"""

import gc
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

_TASKS_BEFORE_WORKERS = 32
# One process feeds all the workers. More of them would only wait for it, and each takes memory.
_MOST_WORKERS = 3
_MOST_TASKS_AHEAD = 2 * _MOST_WORKERS
# Some sandboxes allow no new process, and a worker can be killed.
_NO_WORKER = (OSError, EOFError)
_LARGEST_REUSED_BLOCK = 1 << 24

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Workers:
    def __init__(self) -> None:
        self._tasks = 0
        self._idle: list[Connection] = []
        self._cleanup = ExitStack()

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
        """Like the built-in `map`, but workers run a few tasks ahead. If they fail, tasks run here."""
        pending: deque[tuple[int, _Task]] = deque()
        busy: dict[Any, int] = {}  # a worker's pipe -> the number of its task
        results: dict[int, _Result] = {}

        def collect() -> None:
            """Take the result of the first worker that is done, so that it need not wait for a slower one."""
            worker: Any = wait(list(busy))[0]
            number = busy.pop(worker)
            with suppress(*_NO_WORKER):
                results[number] = worker.recv()
                self._idle.append(worker)

        def oldest() -> _Result:
            number, task = pending.popleft()
            while number in busy.values():
                collect()
            return results.pop(number) if number in results else function(task)

        for number, task in enumerate(tasks):
            while busy and not self._idle:
                collect()
            if worker := self._submit(function, task):
                busy[worker] = number
            pending.append((number, task))
            while pending and (pending[0][0] not in busy.values() or len(pending) > _MOST_TASKS_AHEAD):
                yield oldest()
        while pending:
            yield oldest()

    def close(self) -> None:
        self._cleanup.close()

    def _submit(self, function: Callable[[_Task], Any], task: _Task) -> Connection | None:
        """Send the task to an idle worker, and return that worker's pipe."""
        self._tasks += 1
        with suppress(*_NO_WORKER):
            if self._tasks == _TASKS_BEFORE_WORKERS + 1 and _cores() > 1:
                _reuse_large_blocks()
                for _ in range(min(_cores(), _MOST_WORKERS)):
                    self._start_worker()
            if self._idle:
                worker = self._idle.pop()
                worker.send((function, task))
                return worker
        return None

    def _start_worker(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        self._cleanup.enter_context(ours)
        with theirs:
            # Forking is unsafe when the caller has threads, and would copy the calls read so far.
            process = multiprocessing.get_context("spawn").Process(target=_work, args=[theirs], daemon=True)
            process.start()
        self._cleanup.callback(process.join)
        self._cleanup.callback(process.kill)  # callbacks run last to first
        self._idle.append(ours)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _work(parent: Connection) -> None:
    """A worker's life. It ends without a word when the parent does, or when a task fails."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.disable()
    _reuse_large_blocks()
    with suppress(Exception):  # the parent runs a failed task again, and reports the error
        while True:
            function, task = parent.recv()
            parent.send(function(task))


def _reuse_large_blocks() -> None:
    """Allocate and free one large block, so that glibc reuses freed memory for all smaller ones.

    Otherwise every copy of a task, on its way to a worker, gets fresh pages from the kernel, which is slow.
    See M_MMAP_THRESHOLD in mallopt(3).
    """
    with suppress(MemoryError):
        bytes(_LARGEST_REUSED_BLOCK)
