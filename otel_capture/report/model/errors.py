"""What can stop a command, and what can be wrong with its input. No message quotes any of that."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.util import find_spec
from string import digits

_PROBLEMS_LISTED = 100
WRONG_SHAPE = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What Python raises when JSON has another shape than the code expects."""


class BadInput(ValueError):
    """Some input cannot be used. The message says why."""


class Failure(Exception):
    """The command cannot do what it was asked."""


def require_extra(extra: str, modules: Iterable[str], otherwise: str = "") -> None:
    missing = [name for name in modules if not find_spec(name)]
    if missing:
        raise Failure(
            f"{' and '.join(missing)} not found: install otel-capture with its `{extra}` extra "
            f'(in a clone, pip install ".[{extra}]"){otherwise}'
        )


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.reason}"


@dataclass(slots=True)
class Problems:
    """Counts all problems but lists only the first 100: the wrong kind of file has one on every line."""

    listed: list[Problem] = field(default_factory=list)
    _kinds: dict[str, tuple[Problem, int]] = field(default_factory=dict)
    """For each kind of problem, its first occurrence and how many there are."""

    @property
    def count(self) -> int:
        return sum(times for _, times in self._kinds.values())

    def add(self, file: str, line: int | None, reason: str) -> None:
        problem = Problem(file, line, reason)
        if len(self.listed) < _PROBLEMS_LISTED:
            self.listed.append(problem)
        self._count(problem, 1)

    def extend(self, later: "Problems") -> None:
        self.listed += later.listed[: _PROBLEMS_LISTED - len(self.listed)]
        for problem, times in later._kinds.values():
            self._count(problem, times)

    def messages(self) -> list[str]:
        return [
            str(first) if times == 1 else f"{first} (and {times - 1:,} more like it)"
            for first, times in self._kinds.values()
        ]

    def _count(self, problem: Problem, times: int) -> None:
        kind = problem.reason.rstrip(digits)  # a reason may end in a line's number
        first, before = self._kinds.get(kind, (problem, 0))
        self._kinds[kind] = first, before + times
