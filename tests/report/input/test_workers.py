"""`Workers.map` gives what the built-in `map` gives, whoever runs each task."""

import multiprocessing
import os
from contextlib import closing

import pytest

from otel_capture.report.input import workers

LARGE = 2_000_000  # more than a socket holds


@pytest.fixture(params=[2, 4], ids=["one worker", "three workers"])
def pool(request, monkeypatch):
    monkeypatch.setattr(workers, "_TASKS_BEFORE_START", 1)
    monkeypatch.setattr(workers, "_TASKS_BEFORE_USE", 1)
    monkeypatch.setattr(workers, "_cores", lambda: request.param)
    with closing(workers.Workers()) as pool:
        yield pool
    assert multiprocessing.active_children() == []


def test_large_tasks_with_large_results_come_back_in_order(pool):
    tasks = [letter * LARGE for letter in "abcdefghijklmnopqrstuvwxyz"]
    assert [(text[0], len(text)) for text in pool.map(str.upper, tasks)] == [
        (text[0].upper(), LARGE) for text in tasks
    ]


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="needs /proc")
def test_this_process_and_the_workers_share_the_tasks(pool):
    processes = set(pool.map(os.readlink, ["/proc/self"] * 40))
    assert processes == {str(os.getpid()), *(str(child.pid) for child in multiprocessing.active_children())}


def test_a_map_that_was_left_unread_gives_the_next_one_none_of_its_results(pool):
    unread = pool.map(str, range(100))
    assert next(unread) == "0"
    assert list(pool.map(abs, range(0, -50, -1))) == list(range(50))


def test_a_task_that_fails_in_a_worker_raises_here(pool):
    with pytest.raises(ValueError, match="invalid literal"):
        list(pool.map(int, ["one", *"0123456789"]))


def test_workers_that_are_killed_half_way_lose_nothing(pool):
    def tasks():
        for number in range(60):
            if number == 30:
                for child in multiprocessing.active_children():
                    child.kill()
            yield number

    assert list(pool.map(str, tasks())) == list(map(str, range(60)))
