"""Share the tasks of a long job with worker processes, one for each further core.

This process runs a task itself whenever the workers have enough to do. The standard library's pools cannot
work that way. They also need threads in this process, and hang if one cannot start, as when memory is short.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import wait
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

# A short job starts no worker. A longer one goes on alone while they start.
_TASKS_BEFORE_START = 8
_TASKS_BEFORE_USE = 24
# One process feeds all the workers. More of them would only wait for it, and each takes memory.
_MOST_WORKERS = 3
_MOST_QUEUED = 3
_MOST_PENDING = 12
_LARGEST_REUSED_BLOCK = 1 << 24
_SIZE_BYTES = 8
_SWITCH_SECONDS = 0.0002

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class _Worker:
    """Our end of the connection to a worker. It answers its tasks in order."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._has_failed = False
        self.queued = 0
        """The number of tasks that it has not answered. After a failure, this never falls."""

    def give(self, job: Callable[[], object]) -> None:
        self.queued += 1
        with suppress(OSError):  # `take` will find out
            _send(self._connection, job)

    def has_answered(self) -> bool:
        return self._has_failed or bool(wait([self._connection], timeout=0))

    def take(self, job: Callable[[], _Result]) -> _Result:
        """Return the result of its oldest job. If the worker has failed or was killed, run the job here."""
        if not self._has_failed:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                result: _Result = _receive(self._connection)
                self.queued -= 1
                return result
        self._has_failed = True
        return job()


class _Pending(NamedTuple):
    is_ready: Callable[[], bool]
    result: Callable[[], Any]


class Workers:
    def __init__(self) -> None:
        self._tasks = 0
        self._workers: list[_Worker] = []
        self._cleanup = ExitStack()

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> Iterator[_Result]:
        """Like the built-in `map`, but it runs a few tasks ahead."""
        # If an earlier `map` was not read to its end, some workers still hold its results.
        self._workers = [worker for worker in self._workers if not worker.queued]
        pending: deque[_Pending] = deque()
        for task in tasks:
            pending.append(self._begin(partial(function, task)))
            while pending and (pending[0].is_ready() or len(pending) > _MOST_PENDING):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def close(self) -> None:
        self._cleanup.close()

    def _begin(self, job: Callable[[], object]) -> _Pending:
        self._tasks += 1
        if self._tasks == _TASKS_BEFORE_START:
            with suppress(OSError):  # some sandboxes allow no new process
                for _ in range(min(_cores() - 1, _MOST_WORKERS)):
                    self._start_worker()
        worker = min(self._workers, key=lambda worker: worker.queued, default=None)
        if worker and worker.queued < _MOST_QUEUED and self._tasks >= _TASKS_BEFORE_USE:
            worker.give(job)
            return _Pending(worker.has_answered, partial(worker.take, job))
        result = job()
        return _Pending(lambda: True, lambda: result)

    def _start_worker(self) -> None:
        _reuse_large_blocks()
        ours, theirs = socket.socketpair()
        self._cleanup.enter_context(ours)
        with theirs:
            # Forking is unsafe when the caller has threads, and would copy the calls read so far.
            process = multiprocessing.get_context("spawn").Process(target=_work, args=[theirs], daemon=True)
            process.start()
        self._cleanup.callback(process.join)
        self._cleanup.callback(process.kill)  # callbacks run last to first
        self._workers.append(_Worker(ours))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _work(parent: socket.socket) -> None:
    """A worker's life. It ends without a word when the parent does, or when a job fails.

    A thread receives the next jobs while one runs, so that the parent never waits to hand one over.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.disable()
    _reuse_large_blocks()
    sys.setswitchinterval(_SWITCH_SECONDS)
    jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()

    def listen() -> None:
        with suppress(Exception):
            while True:
                jobs.put(_receive(parent))
        jobs.put(None)

    with suppress(Exception):  # the parent runs a failed job again, and reports the error
        Thread(target=listen, daemon=True).start()
        while job := jobs.get():
            _send(parent, job())


def _send(connection: socket.socket, value: object) -> None:
    data = pickle.dumps(value)
    connection.sendall(len(data).to_bytes(_SIZE_BYTES, "big"))
    connection.sendall(data)


def _receive(connection: socket.socket) -> Any:
    """Unlike a pipe of `multiprocessing`, this reads a message in one piece, and lets other threads run."""
    size = int.from_bytes(connection.recv(_SIZE_BYTES, socket.MSG_WAITALL), "big")
    return pickle.loads(connection.recv(size, socket.MSG_WAITALL))


def _reuse_large_blocks() -> None:
    """Allocate and free one large block, so that glibc reuses freed memory for all smaller ones.

    Otherwise every copy of a task, on its way to a worker, gets fresh pages from the kernel, which is slow.
    See M_MMAP_THRESHOLD in mallopt(3).
    """
    with suppress(MemoryError):
        bytes(_LARGEST_REUSED_BLOCK)
