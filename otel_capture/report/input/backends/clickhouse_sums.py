"""Have ClickHouse add up the tokens of calls that are priced alike. No price is ever written in SQL.

Calls are priced alike if they have the same model and seller, lie between the same two changes of price and
in the same tier of size, and lack the same counts. Their cost is then linear in their tokens. Where it would
not be, as with media or with counts that contradict each other, only calls with equal counts share a group.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from .... import attributes
from ....calls import facts
from ....calls.call import DIRECT, WIRE
from ....calls.items.printable import printable
from ....calls.prices.list_prices import list_tariffs
from ....calls.prices.models import ServedModel
from ...model.calls import MICROSECONDS, ReportedCall
from ...model.errors import Failure
from ...model.rows import Fields, SpanRow
from ...model.selection import Selection
from ..spans import MODEL_KEYS, read_call
from .clickhouse_survey import SPAN_HASH, Survey
from .clickhouse_table import START, Table, listed, starts_with_any, value_of
from .inquiry import CallGroup

_PERIOD = 1800 * MICROSECONDS  # `Prices` looks a price up once for each half hour
_SHARED_KEYS = (
    *MODEL_KEYS,
    attributes.STATUS,
    attributes.CACHE_STATUS,
    attributes.COST_GAP,
    attributes.COST_UNITS,
    attributes.COST_ITERATIONS,
    facts.ERROR_TYPE,
)
_COUNTS = {
    "stated_input": facts.INPUT_TOKENS,
    "output": facts.OUTPUT_TOKENS,
    "reasoning": facts.REASONING_TOKENS,
    "read": facts.CACHE_READ_TOKENS,
    "written": facts.CACHE_WRITE_TOKENS,
    "long": (attributes.CACHE_LONG_WRITE_TOKENS,),
}
_SUMS = ("input", "output", "reasoning", "read", "written", "long")
_ANY_IDS = ("1" * 32, "1" * 16)


def call_groups(table: Table, selection: Selection, survey: Survey) -> Iterator[CallGroup]:
    shared = [key for key in _SHARED_KEYS if key in survey.keys]
    calls = 0
    for row in table.ask(_query(table, selection, survey, shared)):
        with table.server.understanding():
            group = CallGroup(int(row["calls"]), _summed_call(row, shared, selection.by))
        calls += group.calls
        yield group
    if calls < survey.calls:
        raise Failure(f"{table.server} counted {survey.calls:,} calls, but added up only {calls:,}")


def _summed_call(row: dict[str, Any], shared: list[str], by: str | None) -> ReportedCall:
    fields: Fields = dict(zip(shared, row["shared"], strict=True))
    call = _call_with(fields, int(row["start"]), bool(row["failed"]))
    # These are set past `read_call`, which would take so large a count for damage.
    sums = {name: None if row[f"{name}_sum"] is None else int(row[f"{name}_sum"]) for name in _SUMS}
    call.input_tokens = sums["input"]
    call.output_tokens = sums["output"]
    call.reasoning_tokens = sums["reasoning"]
    call.cached_tokens = sums["read"]
    call.written_tokens = sums["written"]
    call.cache = call.cache._replace(long_write_tokens=sums["long"])
    call.billed_usd = row["billed_sum"]
    if by and row["label"]:
        call.origin = call.origin._replace(labels=((by, printable(row["label"])),))
    return call


def _call_with(fields: Fields, start: int = 0, failed: bool = False) -> ReportedCall:
    present = {key: value for key, value in fields.items() if value}
    return read_call(SpanRow(*_ANY_IDS, None, "", start * 1000, start * 1000, present, failed))


def _served_model(call: ReportedCall) -> ServedModel:
    by = call.endpoint
    names = (call.setup.model, by.model, by.provider, by.server, by.tier, by.region)
    return ServedModel(*[name or "" for name in names])


def _price_changes(survey: Survey) -> tuple[list[int], list[int]]:
    """Return the times at which some model's price changes, and the sizes of input above which it does."""
    times = {0}
    sizes = {-1}
    models = {_served_model(_call_with(fields)) for fields in survey.models}
    for model in models if find_spec("genai_prices") else ():
        before = None
        for period in range(survey.first_start // _PERIOD, survey.last_start // _PERIOD + 1):
            tariffs = list_tariffs(model, period * _PERIOD // MICROSECONDS)
            if tariffs != before:
                times.add(period * _PERIOD)
                sizes.update(size for size, _ in tariffs)
            before = tariffs
    return sorted(times), sorted(sizes)


def _query(table: Table, selection: Selection, survey: Survey, shared: list[str]) -> str:
    def first_count(keys: tuple[str, ...]) -> str:
        choices = "".join(f"toInt64(toUInt64OrNull({value_of(key)})), " for key in keys if key in survey.keys)
        return f"coalesce({choices}CAST(NULL AS Nullable(Int64)))"

    def text(key: str) -> str:
        return value_of(key) if key in survey.keys else "''"

    times, sizes = _price_changes(survey)
    counts = "".join(f"{first_count(keys)} AS {name}, " for name, keys in _COUNTS.items())
    known = ", ".join(f"ifNull({name}, -1)" for name in _SUMS)
    return f"""
    SELECT
        shared, failed, label, count() AS calls, min(moment) AS start, sumKahan(billed) AS billed_sum,
        {", ".join(f"sum({name}) AS {name}_sum" for name in _SUMS)}
    FROM (
        WITH
            {counts}
            {starts_with_any("ScopeName", facts.INPUT_WITHOUT_CACHE)}
                AND NOT has({listed((DIRECT, WIRE))}, {text(attributes.SOURCE)}) AS leaves_out_cache,
            ifNull(read, 0) + ifNull(written, 0) AS cached,
            toFloat64OrNull({text(attributes.BILLED_USD)}) AS stated_cost,
            [{known}] AS all_counts
        SELECT
            [{", ".join(map(value_of, shared))}] AS shared,
            StatusCode IN ('Error', 'STATUS_CODE_ERROR') AS failed,
            {table.label(selection.by) if selection.by else "''"} AS label,
            {START} AS moment,
            if(stated_cost >= 0 AND isFinite(stated_cost), stated_cost, NULL) AS billed,
            stated_input + if(leaves_out_cache, cached, 0) AS input,
            output, reasoning, read, written, long,
            cached <= ifNull(input, 0) AND ifNull(long, 0) <= ifNull(written, 0)
                AND ifNull(reasoning, 0) <= ifNull(output, 0)
                AND {text(attributes.COST_ITERATIONS)} = ''
                AND position({text(attributes.COST_UNITS)}, '_tokens=') = 0 AS is_linear,
            if(is_linear, arrayMap(each -> least(each, 1), all_counts), all_counts) AS shape
        FROM otel_traces
        WHERE {table.selects(selection)} AND {START} <= {survey.last_start}
        {f"LIMIT 1 BY {SPAN_HASH}" if survey.duplicates else ""}
    )
    GROUP BY
        shared, failed, label, is_linear, shape, isNull(billed),
        roundDown(moment, CAST({times} AS Array(Int64))),
        roundDown(ifNull(input, 0) - 1, CAST({sizes} AS Array(Int64)))"""
