"""Read the spans of one project through Phoenix's REST API, page by page."""

import os
from collections.abc import Iterator
from urllib.parse import unquote

from ....calls.items.printable import printable
from ...model.errors import Failure
from ...model.rows import SpanRow
from ..conversions import phoenix_span
from .inquiry import Inquiry
from .server import Refusal, Server, bearer_authorization, iso_time

_PAGE_SPANS = 1000  # the most that Phoenix allows


def rows(server: Server, inquiry: Inquiry) -> Iterator[SpanRow]:
    server, project = server.signed(_headers(), "PHOENIX_API_KEY or PHOENIX_CLIENT_HEADERS").split_last(
        "default"
    )
    window = inquiry.selection.widened()
    parameters: dict[str, str | int] = {"limit": _PAGE_SPANS}
    if window.since is not None:
        parameters["start_time"] = iso_time(window.since)
    if window.until is not None:
        parameters["end_time"] = iso_time(window.until)
    while True:
        try:
            page = server.json("v1", "projects", project, "spans", parameters=parameters)
        except Refusal as refusal:
            if refusal.status == 404:
                raise Failure(f"{server} has no project `{printable(project)}`") from None
            raise
        with server.understanding():
            found = [phoenix_span(span) for span in page["data"]]
            cursor = page["next_cursor"]
            if cursor and cursor == parameters.get("cursor"):
                raise ValueError("the same page again")
        yield from found
        if not cursor:
            return
        parameters["cursor"] = cursor


def _headers() -> dict[str, str]:
    pairs = (entry.partition("=") for entry in os.environ.get("PHOENIX_CLIENT_HEADERS", "").split(","))
    own = {unquote(name).strip().title(): unquote(value).strip() for name, sign, value in pairs if sign}
    return bearer_authorization("PHOENIX_API_KEY") | own
