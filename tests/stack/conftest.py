from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from tests.stack.clickhouse import ClickHouse
from tests.stack.fleet import Fleet


@pytest.fixture
def fleet(tmp_path: Path) -> Iterator[Fleet]:
    """An empty table, made by the exporter, with the views on it."""
    with closing(ClickHouse(tmp_path)) as database:
        fleet = Fleet(tmp_path, database)
        with fleet.collecting():
            database.create_views()
        yield fleet
