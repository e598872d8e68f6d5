"""The runs of each set-up. Each is made once, and two are made at a time."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

from tests.matrix.environments import programs
from tests.matrix.running import Run, run
from tests.matrix.setups import SETUPS

# Besides a set-up's variants: without otel-capture, with it, and with it under a value length limit. The
# variants and these two have the wire off, so that they test the readers.
BARE, CAPTURED, LIMITED = "bare", "captured", "limited"
# With the library unknown to the filter: a few acts under `every_span`, and then `unguarded` without it.
STRANGER = "stranger"
# With plain `install()`, so with the wire on beside the instrumentation.
WIRE = "wire"
_STRANGER_ACTS = ("plain", "streamed", "refused", "rich", "embedding")

_pool = ThreadPoolExecutor(2)
_building = threading.Lock()
_runs: dict[tuple[str, str], Future[Run]] = {}


def kinds(name: str) -> list[str]:
    setup = SETUPS[name]
    return [CAPTURED, BARE, STRANGER, WIRE, *([LIMITED] if setup.limited else []), *setup.variants]


def start(name: str, *only: str) -> None:
    for kind in only or kinds(name):
        if (name, kind) not in _runs:
            _runs[name, kind] = _pool.submit(make, name, kind)


def result(name: str, kind: str) -> Run:
    start(name, kind)
    return _runs[name, kind].result()


def cancel() -> None:
    for future in _runs.values():
        future.cancel()


def make(name: str, kind: str, *acts: str) -> Run:
    setup = SETUPS[name]
    settings, plays = {**setup.settings, "MATRIX_CAPTURE": "on"}, setup.plays(*acts)
    if kind not in (WIRE, STRANGER):
        settings["OTEL_CAPTURE_WIRE"] = "false"
    if kind == BARE:
        settings |= setup.without_us
        settings |= {"MATRIX_CAPTURE": "off", "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "otel_capture"}
    elif kind == LIMITED:
        settings["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"], plays = "1024", setup.plays("plain")
    elif kind == STRANGER:
        settings |= {"MATRIX_STRANGER": "1", "OTEL_CAPTURE_EVERY_SPAN": "true"}
        plays = [*setup.plays(*_STRANGER_ACTS), f"{setup.apis[0]}.unguarded"]
    elif kind in setup.variants:
        variant = setup.variants[kind]
        settings, plays = {**settings, **variant.settings}, setup.plays(variant.act)
    with _building:
        directory = programs(setup.environment)
    return run(setup, directory, plays, settings)
