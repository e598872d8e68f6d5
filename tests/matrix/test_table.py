"""The table in README.md."""

import re

from tests.matrix import table
from tests.matrix.cases import CELLS, each
from tests.matrix.setups import CAUSES, MODEL_SETUPS


@each("name", MODEL_SETUPS)
def test_the_published_table_is_current(name: str) -> None:
    assert table.published_rows(name) == table.rows(name), "run `python -m tests.matrix.table`"


def test_the_table_has_just_the_set_ups_and_the_causes_in_use() -> None:
    rows = [row for name in MODEL_SETUPS for row in table.published_rows(name)]
    assert table.published() == table.render(rows)
    assert len(rows) == len(CELLS)
    assert set(map(int, re.findall(r"\((\d+)\)", "".join(rows)))) == set(range(1, len(CAUSES) + 1))
