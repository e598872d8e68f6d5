"""Read spans from a backend. Each has a file, and a line in `_BACKENDS`.

A backend yields the same rows as a file. It may yield more than is selected, and does: the calls just outside
the window or the filter are the parents of those inside. It raises `Failure` if it cannot give them all.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from ....calls.items.printable import printable
from ...model.errors import BadInput, Failure
from ...model.rows import SpanRow
from ..loader import ShowProgress
from ..sections import Extractor, Tally
from . import clickhouse, jaeger, phoenix
from .inquiry import Inquiry
from .server import Server

_Kept = TypeVar("_Kept")
_BACKENDS: dict[str, tuple[str, Callable[[Server, Inquiry], Iterator[SpanRow]]]] = {
    "clickhouse": ("ClickHouse", clickhouse.rows),
    "jaeger": ("Jaeger", jaeger.rows),
    "phoenix": ("Phoenix", phoenix.rows),
}
EXAMPLES = (
    "clickhouse+http://localhost:8123/otel, jaeger+http://localhost:16686 "
    "or phoenix+http://localhost:6006/default"
)


def load_backend(
    address: str, inquiry: Inquiry, extractor: Extractor[_Kept], tally: Tally, show: ShowProgress
) -> Iterator[_Kept]:
    """Yield what `extractor` keeps of each span, as `load` does for files."""
    kind, _, url = address.partition("+")
    # No message quotes an address before we know that it holds no password.
    if kind not in _BACKENDS or not url.startswith(("http://", "https://")):
        raise Failure(f"a backend's address looks like {EXAMPLES}")
    title, rows = _BACKENDS[kind]
    server = _server(title, url)
    label = printable(address)
    tally.files.append(label)
    show(f"Asking {title}", 0)
    for number, row in enumerate(rows(server, inquiry)):
        show(f"Reading {title}: {number - number % 1000:,} spans", 0)
        try:
            kept = extractor.from_span(row)
        except BadInput as error:
            tally.problems.add(label, None, f"a span was left out: {error}")
            continue
        tally.spans += 1
        if kept is not None:
            yield kept


def _server(title: str, url: str) -> Server:
    if any(mark in url for mark in "@?#"):
        raise Failure(
            "a backend's address takes no user, password or options. They come from environment variables, "
            "such as CLICKHOUSE_PASSWORD, JAEGER_PASSWORD or PHOENIX_API_KEY"
        )
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or not parts.netloc.isprintable():
            raise ValueError
    except ValueError:
        raise Failure(f"the address of {title} has no valid host and port") from None
    path = tuple(unquote(name) for name in parts.path.split("/") if name)
    return Server(title, f"{parts.scheme}://{parts.netloc}", path)
