from collections.abc import Iterator

import pytest

from tests.matrix import runs


@pytest.fixture(scope="module", autouse=True)
def _run_ahead(request: pytest.FixtureRequest) -> Iterator[None]:
    """Start the runs of all selected set-ups, so that the second process never waits for the tests."""
    for item in request.session.items:
        if getattr(item, "module", None) is request.module and hasattr(item, "callspec"):
            runs.start(item.callspec.params["name"])
    yield
    runs.cancel()
