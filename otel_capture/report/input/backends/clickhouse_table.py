"""Query the Collector's table `otel_traces` over ClickHouse's HTTP interface, and say things of it in SQL."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

from .... import attributes
from ....calls import facts
from ....privacy import libraries
from ...model.errors import Failure
from ...model.selection import Selection
from .server import Refusal, Server, basic_authorization

# A profile may say to cut a result at a limit, without an error. Even a read-only user may repeat a default.
_NEVER_CUT = {
    f"{limit}_overflow_mode": "throw"
    for limit in ("read", "result", "timeout", "group_by", "sort", "set", "distinct")
}
_ERROR_NAME = re.compile(r"Code: [0-9]+\. DB::.*\(([A-Z][A-Z_]{3,60})\)", re.DOTALL)
_VARIABLES = "CLICKHOUSE_USER and CLICKHOUSE_PASSWORD"
_NO_TABLE = "The address must end in the database that has the Collector's table otel_traces"
_ADVICE = {
    **dict.fromkeys(("AUTHENTICATION_FAILED", "REQUIRED_PASSWORD", "ACCESS_DENIED"), f"Check {_VARIABLES}"),
    **dict.fromkeys(("UNKNOWN_DATABASE", "UNKNOWN_TABLE"), _NO_TABLE),
    **dict.fromkeys(("MEMORY_LIMIT_EXCEEDED", "TIMEOUT_EXCEEDED", "TOO_MANY_ROWS"), "Try a shorter window"),
    "ILLEGAL_TYPE_OF_ARGUMENT": "We read the exporter's default table, whose attributes are of the type Map",
    "READONLY": "This user's profile cuts results at a limit, so use another",
}


def quoted(text: str) -> str:
    """A constant of our own. Nothing that a user gave may come here."""
    assert re.fullmatch(r"[\w. -]*", text)
    return f"'{text}'"


def listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def value_of(key: str) -> str:
    return f"SpanAttributes[{quoted(key)}]"


def has_key(key: str) -> str:
    return f"mapContains(SpanAttributes, {quoted(key)})"


def first_text(keys: Iterable[str]) -> str:
    choices = "".join(f"nullIf({value_of(key)}, ''), " for key in keys)
    return f"coalesce({choices}'')"


def starts_with_any(text: str, prefixes: Iterable[str]) -> str:
    return f"match({text}, '^({'|'.join(quoted(each)[1:-1].replace('.', '[.]') for each in prefixes)})')"


IS_CALL = has_key(attributes.STATUS)
IS_UNSEEN = f"""(NOT {IS_CALL} AND NOT {has_key(attributes.COUNT_REMOVED_FIELDS)} AND (
    {starts_with_any("concat(ScopeName, '.')", libraries.GENAI_SCOPE_PREFIXES)}
    OR {starts_with_any("SpanName", libraries.GENAI_NAME_PREFIXES)}
    OR arrayExists(key -> {starts_with_any("key", libraries.GENAI_KEY_PREFIXES)}
        AND NOT {starts_with_any("key", libraries.CONTEXT_KEY_PREFIXES)}, mapKeys(SpanAttributes))
))"""
START = "toUnixTimestamp64Micro(Timestamp)"
CONVERSATION = first_text(facts.CONVERSATION)
_SHORT_NAMES = {
    "model": first_text((*facts.MODEL, *facts.REPLY_MODEL)),
    "service": "ServiceName",
    "agent": first_text(facts.AGENT),
    "day": "toString(toDate(Timestamp, 'UTC'))",
}


def within(window: Selection) -> str:
    bounds = ((">=", window.since), ("<", window.until))
    terms = [
        f"Timestamp {sign} fromUnixTimestamp64Micro(toInt64({time:d}))"
        for sign, time in bounds
        if time is not None
    ]
    return f"({' AND '.join(terms) or 'true'})"


class Table:
    def __init__(self, server: Server) -> None:
        user = os.environ.get("CLICKHOUSE_USER") or "default"
        headers = basic_authorization(user, os.environ.get("CLICKHOUSE_PASSWORD", ""))
        self.server, database = server.signed(headers, _VARIABLES).split_last("otel")
        self._parameters = {"database": database, **_NEVER_CUT}

    def parameter(self, text: str) -> str:
        """Stand for a user's text. It travels beside the query, and in hex, which needs no escapes."""
        name = f"text{len(self._parameters)}"
        self._parameters[f"param_{name}"] = text.encode().hex()
        return f"unhex({{{name}:String}})"

    def label(self, key: str) -> str:
        """The value of a key of `--where` or `--by`, or the empty text."""
        if key in _SHORT_NAMES:
            return _SHORT_NAMES[key]
        own = self.parameter(key)
        return f"coalesce(nullIf(SpanAttributes[{own}], ''), ResourceAttributes[{own}])"

    def selects(self, selection: Selection) -> str:
        terms = [f"{self.label(key)} = {self.parameter(value)}" for key, value in selection.where]
        return f"({' AND '.join([within(selection), IS_CALL, *terms])})"

    def ask(self, query: str) -> Iterator[dict[str, Any]]:
        try:
            lines = self.server.lines(self._parameters, f"{query}\nFORMAT JSONEachRow")
            for line in filter(bytes.strip, lines):
                row = _parsed(line)
                if row is None or "exception" in row:
                    raise self._broken_off(line, lines)
                yield row
        except Refusal as refusal:
            raise self._named_error(refusal.body) or refusal from None

    def _broken_off(self, line: bytes, later: Iterator[bytes]) -> Failure:
        """ClickHouse has sent the status 200 by the time that it fails, so it puts the error in the body."""
        tail = [line]
        with suppress(Failure):  # it also breaks the connection
            tail.extend(islice(later, 8))
        named = self._named_error(b"\n".join(tail).decode(errors="replace"))
        return named or Failure(f"{self.server} broke off its reply, or sent one that is not ClickHouse's")

    def _named_error(self, body: str) -> Failure | None:
        """Only the error's name is shown. Its text may quote a value."""
        found = _ERROR_NAME.search(body)
        if not found:
            return None
        return Failure(f"{self.server} failed with {found[1]}. {_ADVICE.get(found[1], '')}".rstrip())


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        row = orjson.loads(line)
    except ValueError:
        return None
    return row if type(row) is dict else None
