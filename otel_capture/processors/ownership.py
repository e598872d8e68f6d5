"""Decide which span is a call's row, so that each call counts once however many libraries trace it.

1. A span that is open while an HTTP call is sent may tell of that call. If it tells of just that one, it is
   the call's *host* and becomes its row. We know only when it ends, so it holds the call until then.
2. Any other HTTP call gets a span of ours.
3. Of two more spans that tell of the same call, the first to end is the row. A span without messages leaves
   the row to a model-call span around it.

A span that tells of an HTTP call and is not its row loses its usage, or a backend would add that up twice.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from opentelemetry import trace

from ..calls import facts
from ..calls.call import DIRECT, SPAN, USAGE_ONLY, WIRE, Call
from ..privacy.allowlist import JSON_NUMBER_KEYS
from ..readers import reader_for, semconv
from ..readers.view import SpanView
from . import reading, usage_calls
from .sdk import spans
from .sdk.ending import EndingProcessor
from .sdk.spans import SdkSpan
from .span_state import STATE, SpanState, is_genai, open_spans, parent_of, state_of, view_of
from .wire_call import WireCall

# Anthropic's client makes a span of its own inside an instrumentation's. Users look at the outer one.
_INNER_SCOPE = "com.anthropic.sdk.python"
# A host keeps its own value under each of these groups of keys. For any other key, ours is first hand.
_HOSTS_OWN = (
    facts.CONVERSATION,
    facts.PROVIDER,
    (facts.OPERATION,),
    (facts.ERROR_TYPE,),
    (facts.TIME_TO_FIRST_CHUNK,),
)
_USAGE_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "llm.cost.", *JSON_NUMBER_KEYS)
_HTTP_METHOD = ("http.request.method", "http.method")
_MAX_SENT_INSIDE = 64
_MAX_NESTING = 4
_MAX_ROWS = 1024
_LATE_ROWS = 256  # LiteLLM makes its span after the reply has come, so we look this far back for its call

_one_trace_users = 0


@contextmanager
def one_trace() -> Iterator[None]:
    """Let the calls that have no span around them count as one trace for lineage.

    Each is the root of a trace of its own, and we need much more evidence to link calls of different traces.
    That caution suits a server with many users, but not one script or one test.
    """
    count_as_one_trace(1)
    try:
        yield
    finally:
        count_as_one_trace(-1)


def count_as_one_trace(users: int = 1) -> None:
    """Like ``one_trace``, for the rest of the process."""
    global _one_trace_users
    _one_trace_users += users


def has_one_trace() -> bool:
    return _one_trace_users > 0


class EnclosingSpans:
    """The GenAI spans that are open as a request is sent."""

    def __init__(self, current_span: trace.Span) -> None:
        current = spans.unwrap_span(current_span)
        self._spans = list(open_spans(current))
        if current is not None and _is_call_of_unknown_library(current):
            self._spans.insert(0, current)
        self._calls = list(filter(_may_be_call, self._spans))
        self.may_tell_of_it = bool(self._calls)
        # Whether the application has no span around the call, as all are model-call or HTTP client spans.
        if current is None:
            self.is_alone = not current_span.get_span_context().is_valid and _is_whole_trace(self._calls)
        elif current.kind is trace.SpanKind.CLIENT and facts.text(spans.attributes_of(current), _HTTP_METHOD):
            self.is_alone = _is_whole_trace([*self._calls, current])
        else:
            self.is_alone = current in self._calls and _is_whole_trace(self._calls)

    def offer(self, sent: WireCall) -> None:
        """Tell the spans of the call, and let the likeliest host hold it."""
        around = [span for span in self._spans if not _is_beside(sent, span)]
        hosts = [span for span in self._calls if span.end_time is None and span in around]
        host = min(hosts, key=_rank, default=None)
        sent.call.told_by = tuple(map(spans.scope_name, hosts))
        for span in around:
            state = state_of(span)
            state.sent_inside = state.sent_inside or deque(maxlen=_MAX_SENT_INSIDE)
            state.sent_inside.append(sent)
            if span is not host and not _is_direct(state.call):
                state.yields_to_wire = True
        if host is None:
            return
        state = state_of(host)
        earlier = state.held
        state.held = None
        if earlier is not None and earlier.has_failed and earlier.call.gap:
            earlier.release()  # the provider may bill an attempt that timed out, so it is a call of its own
        elif earlier is not None and (earlier.has_failed or earlier.is_taken):
            if earlier.take():  # this is a retry, and only the last attempt is the call
                sent.earlier_attempts = earlier.attempts()
        elif earlier is not None:
            state.yields_to_wire = True  # the host encloses several calls, so it is none of them
            earlier.release()
        if not state.yields_to_wire:
            state.held = sent
            sent.is_held = True


def _is_beside(sent: WireCall, span: SdkSpan) -> bool:
    """Whether the call is an embedding that is made during another model's conversation, as for a search."""
    if sent.fields[facts.OPERATION] not in (facts.EMBEDDINGS, facts.RERANK):
        return False
    view = view_of(span)
    model = facts.text(view.attributes, facts.MODEL)
    return reader_for(view) is not None and not is_same_model(model, sent.call.model)


def _may_be_call(span: SdkSpan) -> bool:
    """Some libraries start a client span with no attributes, and say only at its end what it was."""
    view = view_of(span)
    is_untold = span.kind is trace.SpanKind.CLIENT and facts.OPERATION not in view.attributes
    return is_untold or reader_for(view) is not None or bool(usage_calls.operation_of(view))


def _is_call_of_unknown_library(span: SdkSpan) -> bool:
    """We do not see such a span start, as its scope is in none of our tables."""
    if hasattr(span, STATE) or span.end_time is not None or not is_genai(span):
        return False
    is_ours = any(isinstance(processor, EndingProcessor) for processor in spans.processors_of(span))
    return is_ours and reader_for(view_of(span)) is not None


def _is_whole_trace(some: list[SdkSpan]) -> bool:
    ids = {span.context.span_id for span in some}
    return all(span.parent is None or span.parent.span_id in ids for span in some)


def _is_direct(call: Call | None) -> bool:
    return call is not None and call.source == DIRECT


def _rank(span: SdkSpan) -> tuple[bool, bool]:
    """The lowest is the host. Of equal ones it is the innermost."""
    return not _is_direct(state_of(span).call), spans.scope_name(span) == _INNER_SCOPE


def settle(span: SdkSpan, state: SpanState, view: SpanView, own: Call | None) -> Call | None:
    """Return the call of a span that is ending, and inside which HTTP calls were sent.

    ``own`` is its call from ``model_call``. Afterwards ``state.yields_to_wire`` says that it is no row.
    """
    sent_inside = tuple(state.sent_inside or ())
    held = state.held
    state.sent_inside = state.held = None
    reader = reader_for(view)
    is_usage_only = reader is None and bool(usage_calls.operation_of(view))
    is_call = own is not None or reader is not None or is_usage_only or bool(semconv.is_call(view))
    state.is_off_the_wire = is_call and _tells_of_another_call(span, view, own, sent_inside)
    if not is_call or state.is_off_the_wire:
        state.yields_to_wire = False
    elif held is not None and own is not None and not held.awaited_id:
        held.take()  # `model_call` is trusted before the wire
        state.sent = held.call
        state.yields_to_wire = False
    elif held is not None and reader is not None:
        reading.amend(span, view, reader.facts(view))
        own = state.sent = _adopt(span, view, held)
        state.yields_to_wire = own is None
        if held.call.status == USAGE_ONLY and held.fields[facts.OPERATION] in semconv.CALL_OPERATIONS:
            own = None  # the wire has the usage, and the span may have the conversation
    elif held is not None and is_usage_only:
        own = _adopt(span, view, held)
        state.yields_to_wire = own is None
    if held is not None:
        held.release()
    if state.yields_to_wire:
        _remove_usage(span)
    return own


def _tells_of_another_call(span: SdkSpan, view: SpanView, own: Call | None, sent: Sequence[WireCall]) -> bool:
    """Whether the span's call is one that the wire cannot see, such as a gRPC stream that is still open.

    A library's account of an HTTP call may differ from ours in any one thing: it may use an alias for the
    model, estimate the tokens or make an id up. So it takes two differences, or tokens that cannot be theirs.
    """
    reader = reader_for(view)
    told = {**reader.facts(view), **view.attributes} if reader else view.attributes
    calls = [each.call for each in sent]
    response_id = facts.text(told, facts.RESPONSE_ID)
    if len(sent) == _MAX_SENT_INSIDE or (response_id and response_id in [call.response_id for call in calls]):
        return False
    tokens = facts.input_tokens(view.scope, told)
    if tokens and not view.failed and all(each.has_failed for each in sent):
        return True
    differences = 0
    counts = [call.input_tokens for call in calls if call.input_tokens is not None]
    if tokens and counts:
        if len(counts) == len(calls) and tokens > 2 * sum(counts) + 1000:  # some count cached tokens twice
            return True
        output = facts.count(told, facts.OUTPUT_TOKENS)
        if tokens in (*counts, sum(counts)) or (output and output in [call.output_tokens for call in calls]):
            return False
        differences += 1 + (bool(response_id) and len(calls) == 1)
    model = facts.text(told, facts.MODEL)
    differences += not any(is_same_model(model, call.model) for call in calls)
    if differences == 1:  # only now is it worth reading the span's messages
        call = own or (reader and reading.read_span(span, view, reader))
        last_items = [each.request.item.forgiving for each in calls if each.request]
        differences += bool(call and call.request and call.request.item.forgiving not in last_items)
    return differences > 1


def is_same_model(one: str, other: str) -> bool:
    """A library may add a prefix, as in ``openai/gpt-4o``, or not know the name at all."""
    return one in other or other in one


def _adopt(span: SdkSpan, view: SpanView, held: WireCall) -> Call | None:
    """Put the call on its host, unless its reply is still going on."""
    if not held.is_over and (view.failed or held.has_all_that_counts()):
        held.finish(is_cut=True)
    if held.awaited_id or not (held.is_over and held.take()):
        return None
    ours = dict(held.fields)
    for keys in _HOSTS_OWN:
        if facts.text(view.attributes, keys):
            ours.pop(keys[0], None)
    # Some instrumentations write a zero where the provider gave no cache figure.
    made_up = (*facts.CACHE_READ_TOKENS, *facts.CACHE_WRITE_TOKENS) if held.has_reply else ()
    theirs = {key: value for key, value in view.attributes.items() if value != 0 or key not in made_up}
    spans.replace_attributes(span, theirs | ours)
    view.attributes = spans.attributes_of(span)
    view.failed = view.failed or held.has_failed
    return held.call


def is_usage_key(key: str) -> bool:
    return key.startswith(_USAGE_PREFIXES)


def _remove_usage(span: SdkSpan) -> None:
    fields = spans.attributes_of(span)
    spans.replace_attributes(span, {key: fields[key] for key in fields if not is_usage_key(key)})


@dataclass(slots=True)
class _Row:
    """What we compare of a span that tells of a call."""

    is_from_wire: bool
    is_usage_only: bool
    trace_id: int
    span_id: int
    parent_id: int | None
    around_id: int
    start: int
    end: int
    conversation_ids: tuple[object, ...]  # under each key that there is for one
    response_id: str
    model: str
    request: bytes | None  # its digest; None if it could not be read
    turns: int | None
    scopes: list[str]  # that have told of it


@dataclass(slots=True)
class _RecentRows:
    rows: deque[_Row] = field(default_factory=lambda: deque(maxlen=_MAX_ROWS))
    scopes: set[str] = field(default_factory=set)  # up to two: with only one, no call is told twice


_by_provider: WeakKeyDictionary[object, _RecentRows] = WeakKeyDictionary()


def is_row(span: SdkSpan, state: SpanState, call: Call) -> bool:
    """Whether no other span has become the call's row. If none has, this one does."""
    provider = spans.pipeline_of(span) or type(span)  # the copy of an ended span does not know its provider
    recent = _by_provider.get(provider) or _by_provider.setdefault(provider, _RecentRows())
    row = _row_of(span, state, call)
    if len(recent.scopes) < 2:
        recent.scopes.update(row.scopes)
    if call.source != WIRE:
        may_be_on_wire = call.source == SPAN and not state.is_off_the_wire
        if may_be_on_wire and _host_around_holds_it(span, state):
            _remove_usage(span)
            return False
        other = _find_same(row, recent.rows.copy(), may_be_on_wire) if len(recent.scopes) > 1 else None
        if other is not None:
            other.scopes += row.scopes
            if other.is_from_wire:
                _remove_usage(span)
            return False
        if call.request is None and not row.is_usage_only and _is_inside_a_call(span):
            return False
    recent.rows.append(row)
    return True


def _row_of(span: SdkSpan, state: SpanState, call: Call) -> _Row:
    request = call.request
    return _Row(
        is_from_wire=call.source == WIRE,
        is_usage_only=call.status == USAGE_ONLY,
        trace_id=span.context.trace_id,
        span_id=span.context.span_id,
        parent_id=span.parent.span_id if span.parent else None,
        around_id=state.around_id,
        start=span.start_time,
        end=spans.end_of(span),
        conversation_ids=tuple(map(spans.attributes_of(span).get, facts.CONVERSATION)),
        response_id=call.response_id,
        model=call.model,
        request=request.conversation if request else None,
        turns=(request.turn.count if request.turn else 0) if request else None,
        scopes=[spans.scope_name(span)],
    )


def _host_around_holds_it(span: SdkSpan, state: SpanState) -> bool:
    outer = state.around() if state.around else None
    held = state_of(outer).held if outer is not None else None
    return held is not None and span.start_time <= held.start


def _find_same(told: _Row, rows: deque[_Row], may_be_on_wire: bool) -> _Row | None:
    for age, other in enumerate(reversed(rows)):
        overlaps = other.end >= told.start
        if not overlaps and age >= _LATE_ROWS:
            break
        is_candidate = may_be_on_wire if other.is_from_wire else overlaps
        if is_candidate and told.scopes[0] not in other.scopes and _is_same(told, other):
            return other
    return None


def _is_same(told: _Row, other: _Row) -> bool:
    """Whether a library's span tells of the call that has the row ``other``.

    A library may make a response id up, and each loses something else of the messages. None loses a turn.
    """
    if told.response_id and told.response_id == other.response_id:
        return True
    if told.is_usage_only != other.is_usage_only and not (
        told.model and other.model and is_same_model(told.model, other.model)
    ):
        return False
    is_same_trace = told.trace_id == other.trace_id
    # With no span around them, each library that traces a call starts a trace of its own.
    has_a_root = None in (told.parent_id, other.parent_id)
    if other.is_from_wire:
        is_beside = has_a_root or told.parent_id == other.parent_id
        encloses = is_beside and told.start <= other.start <= told.end
        is_doubtful = False
        is_alike = is_same_model(told.model, other.model) and told.turns in (None, other.turns)
    else:
        pairs = zip(told.conversation_ids, other.conversation_ids, strict=True)
        if any(one and another and one != another for one, another in pairs):
            return False
        is_outside = told.span_id in (other.parent_id, other.around_id)
        is_inside = other.span_id in (told.parent_id, told.around_id)
        encloses = (is_outside or is_inside) and (is_same_trace or has_a_root)
        is_doubtful = bool(told.response_id and other.response_id)
        is_alike = told.turns == other.turns or None in (told.turns, other.turns)
    if told.request is not None and told.request == other.request:
        return encloses or (is_same_trace and not is_doubtful)
    return encloses and is_alike and not is_doubtful


def _is_inside_a_call(span: SdkSpan) -> bool:
    around = state_of(span).around
    for _ in range(_MAX_NESTING):
        outer = around() if around else None
        if outer is None or spans.pipeline_of(outer) is not spans.pipeline_of(span):
            return False
        is_other_library = spans.scope_name(outer) != spans.scope_name(span)
        if is_other_library and (state_of(outer).call or reader_for(view_of(outer))):
            return True
        around = state_of(outer).around
    return False


def wraps_its_call(span: SdkSpan, state: SpanState) -> bool:
    """Whether a child span of the same library was already the row. Some libraries report a call on both."""
    parent = parent_of(span)
    if parent is not None and spans.scope_name(parent) == spans.scope_name(span):
        state_of(parent).holds_a_call = True
    return state.holds_a_call
