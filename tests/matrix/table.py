"""The table in README.md.

`python -m tests.matrix.table [SETUP...]` runs these set-ups, or all, and rewrites their rows.
"""

import re
import sys

from tests.matrix.outcomes import COLUMNS, EQUAL, outcome
from tests.matrix.running import ROOT
from tests.matrix.setups import CAUSES, MODEL_SETUPS

PAGE = ROOT / "tests/matrix/README.md"

_TABLE = re.compile(r"(?<=<!-- matrix -->\n).*?(?=<!-- end of matrix -->)", re.DOTALL)
_API_TITLES = {
    "chat": "Chat",
    "responses": "Responses",
    "messages": "Anthropic",
    "gemini": "Gemini",
    "converse": "Bedrock",
}


def rows(name: str) -> list[str]:
    """Run a set-up, and return its lines of the table."""
    return [
        _row(name, api, [outcome(name, api, column) for column in COLUMNS.values()])
        for api in MODEL_SETUPS[name].apis
    ]


def _renumbered_rows(name: str) -> list[str]:
    """Return a set-up's published lines, with the numbers that their causes have now."""
    return [
        _row(name, api, [entry.partition("(")[0].strip() or None for entry in line.split("|")[3:-1]])
        for api, line in zip(MODEL_SETUPS[name].apis, published_rows(name), strict=False)
    ]


def _row(name: str, api: str, outcomes: list[str | None]) -> str:
    entries = (_entry(name, api, *pair) for pair in zip(COLUMNS, outcomes, strict=True))
    return _line(MODEL_SETUPS[name].title, _API_TITLES[api], *entries)


def _entry(name: str, api: str, title: str, found: str | None) -> str:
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
    return [line for line in published().splitlines() if line.startswith(f"| {MODEL_SETUPS[name].title} |")]


def _line(*entries: str) -> str:
    return f"| {' | '.join(entries)} |"


if __name__ == "__main__":
    chosen = sys.argv[1:] or MODEL_SETUPS
    table = render(
        [row for name in MODEL_SETUPS for row in (rows if name in chosen else _renumbered_rows)(name)]
    )
    PAGE.write_text(_TABLE.sub(lambda _: table, PAGE.read_text()))
