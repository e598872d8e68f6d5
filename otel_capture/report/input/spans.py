"""Turn the row of one span into a call."""

import copyreg
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from ... import attributes
from ...calls import facts
from ...calls.call import DIRECT, SPAN, WIRE
from ...calls.items.caching import Iteration
from ...calls.items.printable import printable
from ...history.lineage import CONTINUED, REPEATED, REWRITTEN, ROOT, UNKNOWN
from ..model.calls import (
    NO_LINEAGE,
    CacheUse,
    Endpoint,
    Labels,
    Outcome,
    Relation,
    ReportedCall,
    Route,
    Setup,
    SpanOrigin,
    TokenCheck,
    UsageDetails,
)
from ..model.contents import RequestContents
from ..model.errors import BadInput
from ..model.rows import Fields, SpanRow
from ..model.values import (
    Value,
    amount,
    call_id,
    count,
    digest,
    labels_in,
    memoized,
    name,
    nanoseconds,
    strings,
)
from . import contents

_PLACES: dict[str, int] = {}
RESOURCE_KEYS = ("service.name", "host.name", "process.pid", "service.instance.id")
OUR_SCOPE = "otel_capture"
_CHARS_TO_A_UNIT = 16


def _picker(*keys: str) -> "itemgetter[Any]":
    """Register these attribute keys in `_PLACES`, and return a function that picks their values.

    That function takes a list with the value of each key in `_PLACES`.
    """
    return itemgetter(*[_PLACES.setdefault(key, len(_PLACES)) for key in keys])


_source_and_agent = _picker(attributes.SOURCE, *facts.AGENT)
_dimension_keys = _picker(attributes.DIMENSIONS)
_billed_usd = _picker(attributes.BILLED_USD)
_detail_values = _picker(attributes.COST_UNITS, attributes.COST_ITERATIONS)
_route_values = _picker(attributes.PROCESS_ID, *facts.SERVER_ADDRESS, facts.SERVER_PORT)
_place_values = _picker(attributes.COST_GAP, attributes.CALL_NUMBER, attributes.UNSAMPLED_BEFORE)
_conversation_id = _picker(*facts.CONVERSATION)
_input_tokens = _picker(*facts.INPUT_TOKENS)
_output_tokens = _picker(*facts.OUTPUT_TOKENS)
_reasoning_tokens = _picker(*facts.REASONING_TOKENS)
_cached_tokens = _picker(*facts.CACHE_READ_TOKENS)
_written_tokens = _picker(*facts.CACHE_WRITE_TOKENS)
_input_chars = _picker(attributes.COUNT_INPUT_CHARS)
_contents_values = _picker(*contents.KEYS)
_ENDPOINT_KEYS = (
    facts.PROVIDER,
    facts.SERVER_ADDRESS,
    (attributes.SERVICE_TIER, *facts.SERVICE_TIER),
    (attributes.BACKEND,),
    facts.REPLY_MODEL,
    (attributes.REGION,),
)
MODEL_KEYS = (*facts.MODEL, *chain(*_ENDPOINT_KEYS))
"""The attributes that say whose prices a call has."""
_endpoint_values = _picker(*chain(*_ENDPOINT_KEYS))
_reference_values = _picker(attributes.CACHE_REUSABLE_TOKENS, attributes.CACHE_AGE_SECONDS)
_parent_ids = _picker(attributes.LINEAGE_PARENT_TRACE_ID, attributes.LINEAGE_PARENT_SPAN_ID)
_request_digests = _picker(attributes.REPLAY_SOURCE_DIGEST, attributes.FINGERPRINT_CONVERSATION)
_join_digests = _picker(
    attributes.FINGERPRINT_HISTORY,
    attributes.FINGERPRINT_ASSISTANT,
    attributes.FINGERPRINT_NEXT_HISTORY,
    attributes.FINGERPRINT_NEXT_ASSISTANT,
)
_setup_values = _picker(
    attributes.REPLAY_RENDER_DIGEST,
    attributes.REPLAY_TOOLS_DIGEST,
    attributes.REPLAY_OPTIONS_DIGEST,
    attributes.REPLAY_INSTRUCTIONS_DIGEST,
    attributes.FINGERPRINT_VERSION,
    attributes.FINGERPRINT_KEY_ID,
    *facts.MODEL,
)
_outcome_values = _picker(
    attributes.STATUS,
    "error.type",
    attributes.COUNT_INPUT_ITEMS,
    attributes.COUNT_TOOL_CALL_STREAK,
    attributes.COUNT_TOOL_CYCLE_TURNS,
)
_cache_values = _picker(
    attributes.CACHE_STATUS,
    attributes.CACHE_CAUSE,
    attributes.CACHE_MARKS_END,
    attributes.CACHE_MISSED_TOKENS,
    attributes.CACHE_LONG_WRITE_TOKENS,
    attributes.CACHE_LIFETIME_SECONDS,
    attributes.CACHE_REQUEST_TOKENS,
)
_response_id = _picker(*facts.RESPONSE_ID)
_reasoning_chars = _picker(attributes.COUNT_REASONING_CHARS)
_token_values = _picker(
    facts.OPERATION,
    facts.FINISH_REASONS,
    attributes.TOKENS_STATUS,
    attributes.TOKENS_SAMPLED,
    attributes.TOKENS_SHARED,
    attributes.TOKENS_SHIFT,
    attributes.TOKENS_PROMPT,
    attributes.TOKENS_PARENT_CHOICE,
)
_lineage_values = _picker(
    attributes.LINEAGE_STATUS,
    attributes.LINEAGE_CHANGES,
    attributes.LINEAGE_CHANGE_INDEX,
    attributes.LINEAGE_CHANGE_ROLE,
    attributes.LINEAGE_ECHO,
    attributes.LINEAGE_LOST_TOKENS,
    attributes.LINEAGE_CHANGE_TOOL,
    attributes.LINEAGE_DROPPED_TOKENS,
)
CALL_KEYS = tuple(_PLACES)
"""Every attribute that `read_call` looks at, besides the labels and the dimensions."""
_ALL_ABSENT: Fields = dict.fromkeys(CALL_KEYS)


def read_call(row: SpanRow, keys: tuple[str, ...] = ()) -> ReportedCall:
    """The call of a span that has `otel_capture.status`, with these keys as labels. Raises `BadInput`."""
    try:
        return _read_call(row, keys)
    except TypeError:
        raise BadInput("one of its `attributes` is a map, where a plain value belongs") from None


def _read_call(row: SpanRow, keys: tuple[str, ...]) -> ReportedCall:
    values = list((_ALL_ABSENT | row.attributes).values())  # in the order of `CALL_KEYS`, and then the rest
    history, assistant, next_history, next_assistant = _join_digests(values)
    source, conversation = _request_digests(values)
    parent_trace_id, parent_span_id = _parent_ids(values)
    lineage = _lineage(conversation is not None and history is None, *_lineage_values(values))
    use = _cache_use(*_cache_values(values))
    if use.cause or lineage.changes:
        use = _with_reference(use, lineage, *_reference_values(values))
    chars = count(_input_chars(values))
    origin = _origin(row.scope, *map(row.resource.get, RESOURCE_KEYS), *_source_and_agent(values))
    if keys:
        origin = _with_labels(origin, labels_in(row.resource | row.attributes, keys))
    # The arguments are positional, in the order of the fields, because so many keywords are slow.
    call = ReportedCall(
        call_id(row.trace_id, row.span_id, "its"),
        nanoseconds(row.start, "startTimeUnixNano") // 1000,
        nanoseconds(row.end, "endTimeUnixNano") // 1000,
        name(*_conversation_id(values)),
        origin,
        _setup(*_setup_values(values)),
        _endpoint(*_endpoint_values(values)),
        _outcome(row.failed, *_outcome_values(values)),
        chars and chars // _CHARS_TO_A_UNIT,
        count(*_input_tokens(values)),
        count(*_output_tokens(values)),
        count(*_reasoning_tokens(values)),
        count(*_cached_tokens(values)),
        count(*_written_tokens(values)),
        amount(_billed_usd(values)),
        digest(source, attributes.REPLAY_SOURCE_DIGEST)
        or digest(conversation, attributes.FINGERPRINT_CONVERSATION),
        digest(history, attributes.FINGERPRINT_HISTORY),
        digest(assistant, attributes.FINGERPRINT_ASSISTANT),
        digest(next_history, attributes.FINGERPRINT_NEXT_HISTORY),
        digest(next_assistant, attributes.FINGERPRINT_NEXT_ASSISTANT),
        use,
        lineage,
        None if parent_span_id is None else call_id(parent_trace_id, parent_span_id, "its parent's"),
        *contents.read_contents(_contents_values(values)),
        _token_check(bool(count(_reasoning_chars(values))), *_token_values(values)),
        name.__wrapped__(_response_id(values)),  # no two are equal, so they would only fill the memo
        _details(*_detail_values(values)),
    )
    _add_place_in_the_bill(call, values)
    call.input_tokens = facts.whole_input(
        origin.scope or "", call.input_tokens, call.cached_tokens, call.written_tokens
    )
    if dimension_keys := _dimension_keys(values):
        call.dimensions = labels_in(row.attributes, strings(dimension_keys))
    return call


@memoized
def _shared(kind: Callable[..., Any], *values: object) -> Any:
    return kind(*values)


# Unpickle these through a memo, so that the calls which come from a worker share them as well.
for _kind in (SpanOrigin, Setup, Outcome, CacheUse, Endpoint, Route, TokenCheck, Relation, RequestContents):
    copyreg.pickle(_kind, lambda group: (_shared, (type(group), *group)))


@memoized
def _with_labels(origin: SpanOrigin, labels: Labels) -> SpanOrigin:
    return origin._replace(labels=labels)


def _add_place_in_the_bill(call: ReportedCall, values: list[Value]) -> None:
    """Read what tells whether the call is whole, is recorded twice, or has missing neighbours."""
    gap, number, unsampled_before = _place_values(values)
    call.gap = name(gap)
    call.route = _route(*_route_values(values))
    call.number = count(number)
    call.unsampled_before = count(unsampled_before)
    if call.is_usage_only:
        call.lineage = NO_LINEAGE


@memoized
def _route(process_id: Value, server: Value, port: Value) -> Route:
    return Route(name(process_id), name(server), count(port))


@memoized
def _details(units: Value, iterations: Value) -> UsageDetails | None:
    if not units and not iterations:
        return None
    return UsageDetails(
        tuple((unit, counts[0]) for unit, counts in _named_counts(units, 1, attributes.COST_UNITS)),
        tuple(
            Iteration(model, *counts)
            for model, counts in _named_counts(iterations, 5, attributes.COST_ITERATIONS)
        ),
    )


def _named_counts(value: Value, length: int, key: str) -> Iterator[tuple[str, list[int]]]:
    """Read an array of texts such as `name=1,2`, each with `length` counts."""
    for text in strings(value):
        label, _, figures = text.rpartition("=")
        counts = [number for number in map(count, figures.split(",")) if number is not None]
        if len(counts) != length:
            raise BadInput(f"`{key}` is not an array of names with counts")
        yield printable(label), counts


@memoized
def _origin(
    scope: Value, service: Value, host: Value, pid: Value, instance: Value, stated: Value, *agents: Value
) -> SpanOrigin:
    source = name(stated)
    if source in (DIRECT, WIRE):
        scope = OUR_SCOPE
    elif scope and not source:  # a span of an earlier release
        source = DIRECT if scope == OUR_SCOPE else SPAN
    process = ":".join(part for part in (name(host), name(pid)) if part)
    return SpanOrigin(name(service), name(instance) or process or None, name(scope), source, name(*agents))


@memoized
def _setup(
    render: Value,
    tools: Value,
    options: Value,
    instructions: Value,
    version: Value,
    key_id: Value,
    *models: Value,
) -> Setup:
    return Setup(
        model=name(*models),
        render=digest(render, attributes.REPLAY_RENDER_DIGEST),
        tools=digest(tools, attributes.REPLAY_TOOLS_DIGEST),
        options=digest(options, attributes.REPLAY_OPTIONS_DIGEST),
        instructions=digest(instructions, attributes.REPLAY_INSTRUCTIONS_DIGEST),
        scheme=(count(version), name(key_id)),
    )


@memoized
def _outcome(
    failed: bool, capture: Value, error: Value, items: Value, streak: Value, cycle: Value
) -> Outcome:
    return Outcome(
        name(capture) or UNKNOWN,
        name(error, "error" if failed else None),
        count(items),
        count(streak),
        count(cycle),
    )


@memoized
def _endpoint(*values: Value) -> Endpoint:
    choices = iter(values)
    provider, server, tier, *others = (name(*islice(choices, len(keys))) for keys in _ENDPOINT_KEYS)
    return Endpoint(provider, server, None if tier == "auto" else tier, *others)


@memoized
def _cache_use(status: Value, cause: Value, marks_end: Value, *figures: Value) -> CacheUse:
    missed, long_writes, lifetime, request_tokens = map(count, figures)
    is_marked = marks_end in (True, "true")
    return CacheUse(name(status), name(cause), missed, long_writes, lifetime, request_tokens, is_marked)


@memoized
def _token_check(
    sends_reasoning: bool, operation: Value, reasons: Value, status: Value, sampled: Value, *figures: Value
) -> TokenCheck:
    shared, shift, prompt, parent_choice = map(count, figures)
    return TokenCheck(
        status=name(status),
        shared=shared,
        shift=shift,
        prompt=prompt,
        sampled=tuple(count(one) or 0 for one in strings(sampled)),
        parent_choice=parent_choice or 0,
        choices=len(strings(reasons)),
        is_aborted="abort" in strings(reasons),
        is_completion=operation == "text_completion",
        sends_reasoning=sends_reasoning,
    )


def _with_reference(use: CacheUse, lineage: Relation, reusable: Value, age: Value) -> CacheUse:
    """Add the figures that are kept only for a miss or a rewrite.

    If the cause is `rewritten` though our own comparison saw no rewrite, the provider must have diagnosed it.
    """
    is_diagnosed = use.cause == REWRITTEN and lineage.status not in (REWRITTEN, REPEATED)
    return use._replace(reusable_tokens=count(reusable), age_seconds=count(age), is_diagnosed=is_diagnosed)


@memoized
def _lineage(
    opens: bool,
    recorded: Value,
    changes: Value,
    index: Value,
    role: Value,
    echo: Value,
    lost: Value,
    tool: Value,
    dropped: Value,
) -> Relation:
    """Build the relation that the call's own process recorded.

    Without a `LineageProcessor`, no status is recorded. The call is then a root if `opens` is true, which
    means that it has fingerprints but no history. Otherwise its status is `unknown`.
    """
    if not isinstance(changes, tuple | None) and not str(changes).startswith("["):
        raise BadInput(f"`{attributes.LINEAGE_CHANGES}` is not an array")
    status = name(recorded) or (ROOT if opens else UNKNOWN)
    return Relation(
        status=status,
        changes=tuple(map(printable, strings(changes))),
        change_index=count(index),
        change_role=name(role),
        echo=name(echo),
        lost_tokens=count(lost, 0 if status == CONTINUED else None),
        change_tool=name(tool),
        dropped_tokens=count(dropped),
    )
