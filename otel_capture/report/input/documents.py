"""Split a file into sections: runs of lines that usually hold one JSON document."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter

# What may stand between two documents: brackets and commas if they are in a list, and byte-order marks or
# control characters if several files were concatenated.
SEPARATORS = " \t\n\v\f[],\ufeff\x00\x1a\x1e"
# Matches the start of a document. A key such as "data" or "name" also occurs inside documents, so it counts
# only if its brace is in the first column. If a start is missed, the streaming parser still reads that
# document, only more slowly.
_OPENING = re.compile(
    rf'[{re.escape(SEPARATORS)}]*\{{\s*"(?:resource(?:Spans|Logs|Metrics|Profiles)|batches)"'
    r'|\{(?:(?:\n[ \t]+)?"(?:trace|result|data|Timestamp)"|\n {4}"(?:name|body)"|"name": "[^"]*", "context")'
)
_LONGEST_OPENING = 100


def split_sections(lines: Iterable[str]) -> Iterator[tuple[int, Iterator[str]]]:
    """Yield the number of each section's first line, and the section's lines.

    A section runs from a line that starts a document up to the next such line. Sections are parsed
    separately, so damage in one cannot affect the next.
    """

    def labelled() -> Iterator[tuple[int, str]]:
        number = first = 1
        at_start = True
        for line, following in pairwise(chain(lines, [""])):
            # A pretty-printed document has its brace on one line and its key on the next.
            if (
                at_start
                and "{" in line
                and _OPENING.match(line[:_LONGEST_OPENING] + following[:_LONGEST_OPENING])
            ):
                first = number
            yield first, line
            at_start = line.endswith("\n")
            number += at_start

    for first, section in groupby(labelled(), itemgetter(0)):
        yield first, map(itemgetter(1), section)
