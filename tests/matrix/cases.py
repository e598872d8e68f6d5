"""What the tests are run for. A case starts with the name of its set-up."""

from typing import Any

import pytest

from tests.matrix import runs
from tests.matrix.setups import MODEL_SETUPS, SETUPS

CELLS = [(name, api) for name, setup in MODEL_SETUPS.items() for api in setup.apis]
VARIANTS = [(name, variant) for name, setup in SETUPS.items() for variant in setup.variants]
# Every run with otel-capture as it is shipped.
RUNS = [
    (name, kind) for name in SETUPS for kind in runs.kinds(name) if kind not in (runs.BARE, runs.STRANGER)
]


def plays(*acts: str) -> list[tuple[str, str]]:
    return [(name, play) for name, setup in MODEL_SETUPS.items() for play in setup.plays(*acts)]


def each(names: str, cases: Any) -> pytest.MarkDecorator:
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    return pytest.mark.parametrize(
        names.split(),
        [pytest.param(*case, marks=() if SETUPS[case[0]].quick else pytest.mark.slow) for case in cases],
    )
