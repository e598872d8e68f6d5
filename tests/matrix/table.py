"""The table in docs/matrix.md. `python -m tests.matrix.table` runs the matrix and rewrites it."""

import re

from tests.matrix import runs
from tests.matrix.causes import CAUSES
from tests.matrix.outcomes import COLUMNS, EQUAL, outcome
from tests.matrix.running import ROOT
from tests.matrix.setups import SETUPS

PAGE = ROOT / "docs" / "matrix.md"

_TABLE = re.compile(r"(?<=<!-- matrix -->\n).*?(?=<!-- end of matrix -->)", re.DOTALL)
_API_TITLES = {"chat": "Chat", "responses": "Responses", "messages": "Anthropic"}


def rows(name: str) -> list[str]:
    """Run a set-up, and return its lines of the table."""
    return [
        _line(SETUPS[name].title, _API_TITLES[api], *(_entry(name, api, title) for title in COLUMNS))
        for api in SETUPS[name].apis
    ]


def _entry(name: str, api: str, title: str) -> str:
    found = outcome(name, api, COLUMNS[title])
    if found is None or found == EQUAL:
        return found or ""
    numbers = [n for n, cause in enumerate(CAUSES, 1) if cause.explains(name, api, title, found)]
    assert numbers, f"no cause is given for {name}/{api}/{title}/{found}"
    return f"{found} ({numbers[0]})"


def render(body: list[str]) -> str:
    head = [_line("Set-up", "API", *COLUMNS), _line(*["---"] * (len(COLUMNS) + 2))]
    causes = [f"{number}. {cause.text}" for number, cause in enumerate(CAUSES, 1)]
    return "\n".join(["", *head, *body, "", *causes, "", ""])


def published() -> str:
    (table,) = _TABLE.findall(PAGE.read_text())
    return table


def published_rows(name: str) -> list[str]:
    return [line for line in published().splitlines() if line.startswith(f"| {SETUPS[name].title} |")]


def _line(*entries: str) -> str:
    return f"| {' | '.join(entries)} |"


if __name__ == "__main__":
    for setup in SETUPS:
        runs.start(setup)
    table = render([row for setup in SETUPS for row in rows(setup)])
    PAGE.write_text(_TABLE.sub(lambda _: table, PAGE.read_text()))
