"""The tables of the Overhead section in README.md, which state the ratios that `make bench` must keep.

Each table follows a comment with its name, such as `<!-- per_call -->`. A ratio is written like `3.1x`, with
the sign for multiplication.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGE = Path(__file__).with_name("README.md")
TIMES = "\N{MULTIPLICATION SIGN}"
LEAST_SHARE = 0.8  # of the stated ratio

_RATIO = re.compile(rf"(-?[\d.]+){TIMES}")


@dataclass(frozen=True, slots=True)
class Table:
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    def ratios(self) -> dict[tuple[str, str], float]:
        """Return each ratio, by its row and its column."""
        return {
            (row[0], column): float(number)
            for row in self.rows
            for column, cell in zip(self.columns, row, strict=True)
            for number in _RATIO.findall(cell)
        }


def beside(microseconds: float, ratio: float) -> str:
    """Write a time, and its ratio in brackets. A ratio under 1 gets as many digits as a larger one."""
    digits = f"{ratio:.1f}" if ratio >= 1 else f"{ratio:#.2g}"
    return f"{microseconds:,.0f} ({digits}{TIMES})"


def stated(page: str, name: str) -> Table:
    lines = page[_place(page, name)].splitlines()
    columns, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return Table(columns, rows)


def rewritten(page: str, name: str, table: Table) -> str:
    place = _place(page, name)
    return f"{page[: place.start]}{table}{page[place.stop :]}"


def shortfalls(promised: Table, measured: Table) -> Iterator[str]:
    """Describe each ratio that fell a fifth below the stated one, or that only one of the tables has."""
    old = promised.ratios()
    new = measured.ratios()
    for key in old | new:
        what = ", ".join(key)
        if key not in old:
            yield f"{what}: no ratio is stated"
        elif key not in new:
            yield f"{what}: the stated ratio was not measured"
        elif new[key] < LEAST_SHARE * old[key]:
            yield f"{what}: {new[key]:g}{TIMES}, but {old[key]:g}{TIMES} is stated"


def _place(page: str, name: str) -> slice:
    found = re.search(rf"<!-- {name} -->\n\n((?:\|.*\n)+)", page)
    if found is None:
        raise LookupError(f"{PAGE} has no table after the comment <!-- {name} -->")
    return slice(*found.span(1))
