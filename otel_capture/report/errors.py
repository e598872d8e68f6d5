"""What can be wrong with the input. No message quotes any of it."""

from dataclasses import dataclass, field

_PROBLEMS_LISTED = 100


class BadInput(ValueError):
    """Some input cannot be used. The message says why."""


class Failure(Exception):
    """The command cannot do what it was asked."""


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
    """Counts all problems and lists the first, since the wrong kind of file has one on every line."""

    count: int = 0
    listed: list[Problem] = field(default_factory=list)

    def add(self, file: str, line: int | None, reason: str) -> None:
        self.count += 1
        if len(self.listed) < _PROBLEMS_LISTED:
            self.listed.append(Problem(file, line, reason))

    def extend(self, later: "Problems") -> None:
        self.count += later.count
        self.listed += later.listed[: _PROBLEMS_LISTED - len(self.listed)]
