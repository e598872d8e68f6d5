"""Read the table that the Collector's ClickHouse exporter writes.

ClickHouse first counts the calls (`clickhouse_survey.py`). If they are few enough, we bring them over. If
not, it adds up the bill itself (`clickhouse_sums.py`), and we bring over a sample for the findings.
"""

from collections.abc import Iterator
from itertools import chain

from .... import attributes
from ....calls import facts
from ...model.errors import Failure
from ...model.rows import SpanRow
from ...model.selection import Selection
from ..conversions import clickhouse_span
from ..spans import CALL_KEYS, RESOURCE_KEYS
from .clickhouse_sums import call_groups
from .clickhouse_survey import QUANTILES, Survey, take_survey
from .clickhouse_table import CONVERSATION, IS_CALL, IS_UNSEEN, START, Table, listed, value_of, within
from .inquiry import Census, Inquiry, Sums
from .server import Server

MOST_CALLS = 500_000
SAMPLE_CALLS = 50_000
_STRETCHES = 4
_COLUMNS = "TraceId, SpanId, Duration, StatusCode, ScopeName, ServiceName"
_UNSEEN_COLUMNS = "ParentSpanId, SpanName, StatusMessage, `Events.Name`, `Events.Attributes`"
# A call may be the parent, the first attempt or the other side of a selected one if they share one of these.
_OWN_MARKS = (
    attributes.FINGERPRINT_CONVERSATION,
    *facts.CONVERSATION,
    *facts.RESPONSE_ID,
)


def rows(server: Server, inquiry: Inquiry) -> Iterator[SpanRow]:
    table = Table(server)
    selection = inquiry.selection
    survey = take_survey(table, selection)
    inquiry.census = Census(survey.in_window, survey.missing_calls)
    if survey.unseen_spans > MOST_CALLS:
        raise Failure(
            f"{server} has {survey.unseen_spans:,} GenAI spans that otel-capture never saw. We must read "
            f"each with its text, and take at most {MOST_CALLS:,}. Choose a shorter window with --since"
        )
    if survey.calls > MOST_CALLS and selection.allows_sample:
        _refuse_gateways(server, survey)
        inquiry.sums = Sums(call_groups(table, selection, survey), survey.duplicates)
        yield from _sample(table, inquiry, survey)
    elif survey.calls:
        yield from _calls(table, inquiry, _selected_or_related(table, selection), survey.calls)
    if survey.unseen_spans:
        yield from _unseen_traces(table, selection, survey.unseen_spans)


def _refuse_gateways(server: Server, survey: Survey) -> None:
    if survey.twice_recorded:
        raise Failure(
            f"{server} has too many calls to bring over, and {survey.twice_recorded:,} seem to be recorded "
            "on both sides of a gateway. Its sums would count those twice. Choose one side, as with "
            f"--where service=NAME, or a window with at most {MOST_CALLS:,} calls"
        )


def _selected_or_related(table: Table, selection: Selection) -> str:
    selected = table.selects(selection)
    if not selection.leaves_out:
        return selected
    marks = [f"cityHash64({value_of(key)})" for key in _OWN_MARKS]
    sought = [attributes.LINEAGE_PARENT_SPAN_ID, attributes.FINGERPRINT_HISTORY]
    wanted = [*marks, *(f"cityHash64({value_of(key)})" for key in sought)]
    offered = [*marks, "cityHash64(SpanId)", f"cityHash64({value_of(attributes.FINGERPRINT_NEXT_HISTORY)})"]
    return f"""{within(selection.widened())} AND {IS_CALL} AND ({selected} OR arrayExists(
        mark -> mark != cityHash64('') AND mark IN (
            SELECT arrayJoin([{", ".join(wanted)}]) FROM otel_traces WHERE {selected}
        ),
        [{", ".join(offered)}]
    ))"""


def _sample(table: Table, inquiry: Inquiry, survey: Survey) -> Iterator[SpanRow]:
    """Whole conversations, unless there are only a few huge ones and we hit none. Then any calls."""
    selected = table.selects(inquiry.selection)
    found = _calls(table, inquiry, f"{selected} AND {_in_sample(survey)} LIMIT {MOST_CALLS}", 0)
    first = next(found, None)
    if first is None:
        inquiry.notes.append("The conversations are too long to be sampled whole.")
        return _calls(table, inquiry, f"{selected} LIMIT {SAMPLE_CALLS}", SAMPLE_CALLS)
    return chain([first], found)


def _in_sample(survey: Survey) -> str:
    """Take whole conversations by their ids. Without an id, only time keeps their calls together."""
    share = SAMPLE_CALLS / survey.calls
    stretches = []
    for part in range(_STRETCHES):
        first, last = (_quantile(survey, level / _STRETCHES) for level in (part, part + share))
        stretches.append(f"{START} BETWEEN {first} AND {last}")
    by_id = f"sipHash64({CONVERSATION}) < {int(share * 2**64)}"
    return f"if({CONVERSATION} = '', {' OR '.join(stretches)}, {by_id})"


def _quantile(survey: Survey, level: float) -> int:
    step, rest = divmod(level * QUANTILES, 1)
    before, after = survey.anonymous_starts[int(step) : int(step) + 2]
    return round(before + (after - before) * rest)


def _calls(table: Table, inquiry: Inquiry, condition: str, at_least: int) -> Iterator[SpanRow]:
    """Bring over only the attributes that the report reads."""
    labels = "".join(f" OR key = {table.parameter(key)}" for key in inquiry.keys)
    own = f"key IN {listed(CALL_KEYS)}{labels} OR has(dimensions, key)"
    query = f"""
    SELECT {_COLUMNS}, start AS Timestamp, is_counted, own AS SpanAttributes, shared AS ResourceAttributes
    FROM (
        WITH JSONExtract({value_of(attributes.DIMENSIONS)}, 'Array(String)') AS dimensions
        SELECT
            {_COLUMNS}, toUnixTimestamp64Nano(Timestamp) AS start,
            {table.selects(inquiry.selection)} AS is_counted,
            mapFilter((key, value) -> {own}, SpanAttributes) AS own,
            mapFilter((key, value) -> key IN {listed(RESOURCE_KEYS)}{labels}, ResourceAttributes) AS shared
        FROM otel_traces WHERE {condition}
    )"""
    return _counted_rows(table, query, at_least)


def _unseen_traces(table: Table, selection: Selection, at_least: int) -> Iterator[SpanRow]:
    """Bring over the GenAI spans whole, and of the others in their traces what a call may inherit."""
    window = within(selection.widened())
    inherited = listed((*facts.CONVERSATION, *facts.AGENT, attributes.COUNT_REMOVED_FIELDS))
    query = f"""
    SELECT
        {_COLUMNS}, {_UNSEEN_COLUMNS}, ResourceAttributes,
        start AS Timestamp, is_counted, own AS SpanAttributes
    FROM (
        SELECT
            {_COLUMNS}, {_UNSEEN_COLUMNS}, ResourceAttributes, toUnixTimestamp64Nano(Timestamp) AS start,
            {IS_UNSEEN} AS is_counted,
            mapFilter((name, value) -> is_counted OR name IN {inherited}, SpanAttributes) AS own
        FROM otel_traces
        WHERE {window} AND NOT {IS_CALL}
            AND TraceId IN (SELECT TraceId FROM otel_traces WHERE {window} AND {IS_UNSEEN})
    )"""
    return _counted_rows(table, query, at_least)


def _counted_rows(table: Table, query: str, at_least: int) -> Iterator[SpanRow]:
    """Check the rows against the survey, because a limit or a proxy can end a reply without a word."""
    counted = 0
    with table.server.understanding():
        for row in table.ask(query):
            counted += bool(row["is_counted"])
            yield clickhouse_span(row)
    if counted < at_least:
        raise Failure(f"{table.server} counted {at_least:,} spans, but sent only {counted:,}")
