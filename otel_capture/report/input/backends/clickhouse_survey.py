"""Have ClickHouse count the calls of a window, before any is brought over."""

from dataclasses import dataclass

from .... import attributes
from ....calls import facts
from ...model.selection import Selection
from ..spans import MODEL_KEYS
from .clickhouse_table import (
    CONVERSATION,
    IS_CALL,
    IS_UNSEEN,
    START,
    Table,
    first_text,
    has_key,
    value_of,
    within,
)

QUANTILES = 1000
SPAN_HASH = "sipHash128(TraceId, SpanId)"
_RANDOM_ID_CHARS = 20


@dataclass(frozen=True, slots=True)
class Survey:
    in_window: int
    """The calls in the window. The fields from `calls` on are about those that also match the filter."""
    missing_calls: int | None
    unseen_spans: int
    calls: int
    duplicates: int
    twice_recorded: int
    """Replies whose id was seen on the way to two servers, as on both sides of a gateway."""
    first_start: int
    last_start: int
    keys: frozenset[str]
    """The keys of the attributes that occur."""
    models: list[dict[str, str]]
    """Each set of values that `MODEL_KEYS` have."""
    anonymous_starts: list[int]
    """The times that divide the calls without a conversation id into `QUANTILES` equal parts."""


def take_survey(table: Table, selection: Selection) -> Survey:
    with table.server.understanding():
        (row,) = table.ask(_query(table, selection))
        missing = int(row["missing"])
        return Survey(
            in_window=int(row["in_window"]),
            missing_calls=missing if missing or row["is_sample"] else None,
            unseen_spans=int(row["unseen_spans"]),
            calls=int(row["calls"]),
            duplicates=int(row["spans"]) - int(row["calls"]),
            twice_recorded=int(row["twice_recorded"]),
            first_start=int(row["first_start"]),
            last_start=int(row["last_start"]),
            keys=frozenset(row["keys"]),
            models=[dict(zip(MODEL_KEYS, values, strict=True)) for values in row["models"]],
            anonymous_starts=[int(start or 0) for start in row["anonymous_starts"]],
        )


def _query(table: Table, selection: Selection) -> str:
    """The inner query has a row for each process. Its holes are those of `linking/missing.py`."""
    levels = ", ".join(str(step / QUANTILES) for step in range(QUANTILES + 1))
    return f"""
    SELECT
        sum(own_in_window) AS in_window,
        sum(own_unseen) AS unseen_spans,
        sum(own_spans) AS spans,
        sum(own_calls) AS calls,
        sumIf(highest - lowest + 1 - bitmapCardinality(bitmapSubsetInRange(numbers, lowest, highest + 1))
            + unsampled_before, has_numbers) AS missing,
        maxIf(is_sampling, has_numbers) AS is_sample,
        uniqExactMerge(routed_replies) - uniqExactMerge(replies) AS twice_recorded,
        minIf(own_first, own_spans > 0) AS first_start,
        max(own_last) AS last_start,
        groupUniqArrayArray(own_keys) AS keys,
        groupUniqArrayArray(own_models) AS models,
        quantilesDeterministicMerge({levels})(own_starts) AS anonymous_starts
    FROM (
        WITH
            {IS_CALL} AND {within(selection)} AS is_inside,
            {table.selects(selection)} AS is_selected,
            {value_of(attributes.PROCESS_ID)} AS process,
            toUInt32OrZero({value_of(attributes.CALL_NUMBER)}) AS number,
            is_inside AND number > 0 AND process != '' AS is_numbered,
            {first_text(facts.RESPONSE_ID)} AS reply,
            {first_text(facts.SERVER_ADDRESS)} AS server,
            (if(server = '', process, server), {value_of(facts.SERVER_PORT)}) AS route,
            is_selected AND {CONVERSATION} = '' AS is_anonymous,
            is_selected AND process != '' AND length(reply) >= {_RANDOM_ID_CHARS} AS has_reply
        SELECT
            countIf(is_inside) AS own_in_window,
            countIf({IS_UNSEEN}) AS own_unseen,
            countIf(is_selected) AS own_spans,
            uniqExactIf({SPAN_HASH}, is_selected) AS own_calls,
            max(is_numbered) AS has_numbers,
            minIf(number, is_numbered) AS lowest,
            maxIf(number, is_numbered) AS highest,
            groupBitmapState(number) AS numbers,
            argMinIf(toUInt64OrZero({value_of(attributes.UNSAMPLED_BEFORE)}), number, is_numbered)
                AS unsampled_before,
            maxIf({has_key(attributes.UNSAMPLED_BEFORE)}, is_numbered) AS is_sampling,
            uniqExactStateIf(cityHash64(reply), has_reply) AS replies,
            uniqExactStateIf(cityHash64(reply, route), has_reply) AS routed_replies,
            minIf({START}, is_selected) AS own_first,
            maxIf({START}, is_selected) AS own_last,
            groupUniqArrayArrayIf(mapKeys(SpanAttributes), is_selected) AS own_keys,
            groupUniqArrayIf([{", ".join(map(value_of, MODEL_KEYS))}], is_selected) AS own_models,
            quantilesDeterministicStateIf({levels})({START}, cityHash64(SpanId), is_anonymous) AS own_starts
        FROM otel_traces
        WHERE {within(selection.widened())}
        GROUP BY process
    )"""
