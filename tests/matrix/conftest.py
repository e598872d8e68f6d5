from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.matrix import runs


@pytest.fixture(scope="session", autouse=True)
def _run_ahead(request: pytest.FixtureRequest) -> Iterator[None]:
    """Start the runs of all selected set-ups, so that the second process never waits for the tests."""
    for item in request.session.items:
        if item.path.parent == Path(__file__).parent and hasattr(item, "callspec"):
            runs.start(item.callspec.params["name"])
    yield
    runs.cancel()
