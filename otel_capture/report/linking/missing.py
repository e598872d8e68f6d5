"""Tell from the calls' numbers whether spans are missing."""

from dataclasses import dataclass

from ..model.calls import ReportedCall


@dataclass(slots=True)
class _Numbers:
    """The call numbers that were read of one process."""

    first: int
    last: int
    count: int = 0
    unsampled_before_first: int = 0
    is_sample: bool = False


class MissingSpans:
    """Finds the holes in each process's call numbers.

    A file may begin at any number, as a rotated one does. So calls before the first count as missing only if
    its span says that the sampler dropped them.
    """

    def __init__(self) -> None:
        self._processes: dict[str, _Numbers] = {}

    def add(self, call: ReportedCall) -> None:
        """Give each span once. Its numbers are dropped, to save memory."""
        process, number, unsampled = call.route.process_id, call.number, call.unsampled_before
        call.number = None
        if process is None or number is None:
            return
        numbers = self._processes.get(process)
        if numbers is None:
            numbers = self._processes[process] = _Numbers(number, number)
        numbers.count += 1
        numbers.last = max(numbers.last, number)
        numbers.is_sample = numbers.is_sample or unsampled is not None
        if number <= numbers.first:
            numbers.first = number
            numbers.unsampled_before_first = unsampled or 0

    def count(self) -> int | None:
        """How many calls are missing for certain. `None` if there is no sign that any is."""
        processes = self._processes.values()
        holes = sum(max(each.last - each.first + 1 - each.count, 0) for each in processes)
        missing = holes + sum(each.unsampled_before_first for each in processes)
        return missing if missing or any(each.is_sample for each in processes) else None
