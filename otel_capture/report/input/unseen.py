"""Find the calls in traces that otel-capture never saw.

Their spans are started and ended again, in the order in which they first did, with our processors on them.
So they take the same way as a live span, through `processors/pipeline.py`, and lose their text on it.
"""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import SpanContext, StatusCode, TraceFlags, set_span_in_context

from ... import attributes, settings
from ...calls import facts
from ...calls.call import INCOMPLETE, NO_CONTENT, SPAN, UNREAD, UNSUPPORTED
from ...privacy import quotes
from ...privacy.names import is_id, is_name
from ...privacy.recognition import has_genai_keys, is_genai_span, texts_in
from ...processors import ownership, public, usage_calls
from ...processors.sdk import rerun, spans
from ...processors.span_state import view_of
from ...readers import reader_for
from ..model.calls import SPAN_ID_BYTES, TRACE_ID_BYTES, ReportedCall
from ..model.errors import BadInput
from ..model.rows import Fields, SpanRow
from ..model.selection import Selection
from ..model.values import call_id, count, name, nanoseconds
from .sections import Tally
from .spans import OUR_SCOPE, RESOURCE_KEYS, read_call

_INHERITED = (*facts.CONVERSATION, *facts.AGENT)
# Logfire puts this in the place of anything like a secret. It does so after our processors have read a span.
_SCRUBBED = "[Scrubbed due to "
_NOT_SHOWN = "(text, not shown)"
# The keys whose values the readers need as numbers, truth values or arrays, where a source has lost that.
_NOT_TEXT = re.compile(
    r"(token_count|usage)\.|(tokens|\.port|finish_reasons|stop_sequences|\.is_streaming|\.stream)$"
)
_PLAIN_JSON = re.compile(r'-?[0-9.]{1,19}|true|false|\[".*\]|\[\]')
_UNCOUNTED = (
    "Spans with token counts that we did not price: {:,}. Nothing on them, such as "
    f"`{facts.OPERATION}`, says that they are model calls."
)
_READ = "Calls recorded without otel-capture: {:,}. We read what their library put on the span."
_WITHOUT_MESSAGES = (
    "Those without messages on their span ({:,}) have a cost, but no links, rewrites or contents. "
    "Messages in log records are not read."
)
_IN_PART = "Those whose messages were cut or masked ({:,}) may lack links."
_THE_WIRE = (
    "With otel_capture.install(), the wire would add each request as it was sent, with its cache markers and "
    "tools, the provider's own usage and fees, and every call that no library traces. You would also learn "
    "when spans are missing, and no text would reach your backend."
)
_END = 0
_START = 1


@dataclass(slots=True)
class UnseenSpan:
    """A span that has not been through our processors. Its times are in nanoseconds."""

    id: bytes
    parent_id: bytes | None
    start: int
    end: int
    row: SpanRow


Passthrough = bytes
"""The id of any other span, and then that of its parent. It may stand between two spans that we keep."""
Kept = ReportedCall | UnseenSpan | Passthrough


def extract(window: Selection, keys: tuple[str, ...], row: SpanRow) -> Kept | None:
    """Keep as much of a span as the report may need. Text is held only for the spans in `window`."""
    fields = row.attributes
    if attributes.STATUS in fields:
        return read_call(row, keys)
    is_genai = attributes.COUNT_REMOVED_FIELDS not in fields and row.scope != OUR_SCOPE and _is_genai(row)
    try:
        own_id = call_id(row.trace_id, row.span_id, "its")
        start = nanoseconds(row.start, "startTimeUnixNano")
        end = max(nanoseconds(row.end, "endTimeUnixNano"), start)
    except BadInput:
        if is_genai:
            raise
        return None
    parent_id = None
    with suppress(BadInput):
        parent_id = call_id(row.trace_id, row.parent_id, "its parent's")
    if not window.overlaps(start // 1000, end // 1000):
        return None
    if is_genai:
        return UnseenSpan(own_id, parent_id, start, end, row)
    if labels := {key: fields[key] for key in _INHERITED if key in fields}:
        return UnseenSpan(own_id, parent_id, start, end, SpanRow(None, None, None, "", None, None, labels))
    return parent_id and own_id[TRACE_ID_BYTES:] + parent_id[TRACE_ID_BYTES:]


def _is_genai(row: SpanRow) -> bool:
    # Logfire exports a span twice, the first time as it starts.
    if row.attributes.get("logfire.span_type") == "pending_span":
        return False
    return is_genai_span(row.scope, row.name, row.attributes) or any(
        has_genai_keys([event.name, *event.attributes]) for event in row.events
    )


@dataclass(slots=True)
class _Running:
    recorded: UnseenSpan
    span: Span
    context: Context
    """The context variables as they were inside the span. Our processors note in one which spans are open."""


class UnseenTraces:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._spans: dict[bytes, UnseenSpan] = {}
        self._passthroughs = bytearray()
        self._doubtful: set[bytes] = set()
        self.duplicates = 0

    def set_aside(self, extracted: Iterable[Kept]) -> Iterator[ReportedCall]:
        """Yield the calls that otel-capture recorded, and keep the rest."""
        for kept in extracted:
            if isinstance(kept, ReportedCall):
                yield kept
            elif isinstance(kept, bytes):
                self._passthroughs += kept
            elif self._spans.setdefault(kept.id, kept) is not kept:
                self.duplicates += _states_usage(kept.row)

    def calls(
        self, seen: Iterable[ReportedCall], selection: Selection, show: Callable[[str, int], None]
    ) -> list[ReportedCall]:
        """Give the calls, and forget the spans. `seen` are the calls that otel-capture recorded itself."""
        if not any(span.row.trace_id for span in self._spans.values()):
            return []
        self._leave_out_traces_of(seen)
        self._skip_passthroughs()
        run = _Rerun(self._spans, selection.keys)
        with _no_warnings():
            calls = list(self._read(run.rows(show), selection))
        # A span around a call may repeat its counts. Any other span with counts is a gap in the bill.
        by_trace = _by_trace(calls)
        doubtful = [
            call
            for call in self._read(run.doubtful, selection)
            if not _during(call.start, call.end, by_trace.get(call.trace_id, ()))
        ]
        self._doubtful = {call.id for call in doubtful}
        return calls + doubtful

    def _read(self, rows: Iterable[SpanRow], selection: Selection) -> Iterator[ReportedCall]:
        for row in rows:
            try:
                yield read_call(row, selection.keys)
            except BadInput as error:
                self._tally.problems.add(", ".join(self._tally.files), None, f"a span was left out: {error}")

    def _leave_out_traces_of(self, seen: Iterable[ReportedCall]) -> None:
        """Without `CountsOnlyProcessor`, nothing on a span shows that we saw it, and found no call."""
        traces = {span_id[:TRACE_ID_BYTES] for span_id in self._spans}
        ours = _by_trace(call for call in seen if call.trace_id in traces)
        self._spans = {
            span_id: span
            for span_id, span in self._spans.items()
            if not _may_have_been_seen(span, ours.get(span_id[:TRACE_ID_BYTES], ()))
        }

    def _skip_passthroughs(self) -> None:
        """Make each span's parent the nearest span around it that we keep, if there is one."""
        packed = bytes(self._passthroughs)
        ids = (packed[at : at + SPAN_ID_BYTES] for at in range(0, len(packed), SPAN_ID_BYTES))
        parents = dict(zip(ids, ids, strict=True))
        for span in self._spans.values():
            outer = span.parent_id
            passed = set()
            while outer and outer not in self._spans and outer not in passed:
                passed.add(outer)
                above = parents.get(outer[TRACE_ID_BYTES:])
                outer = above and outer[:TRACE_ID_BYTES] + above
            if outer in self._spans:
                span.parent_id = outer

    def notes(self, calls: Collection[ReportedCall]) -> list[str]:
        """Say what these of its calls lack, and what the wire would add."""
        statuses = Counter(call.outcome.capture for call in calls if call.id not in self._doubtful)
        counts = {
            _UNCOUNTED: len(calls) - statuses.total(),
            _READ: statuses.total(),
            _WITHOUT_MESSAGES: statuses[NO_CONTENT],
            _IN_PART: statuses[INCOMPLETE],
            _THE_WIRE: statuses.total(),
        }
        return [sentence.format(count) for sentence, count in counts.items() if count]


def _states_usage(row: SpanRow) -> bool:
    return any(key in row.attributes for key in facts.INPUT_TOKENS)


def _by_trace(calls: Iterable[ReportedCall]) -> dict[bytes, list[ReportedCall]]:
    found = defaultdict(list)
    for call in calls:
        found[call.trace_id].append(call)
    return found


def _during(start: int, end: int, calls: Iterable[ReportedCall]) -> list[ReportedCall]:
    return [call for call in calls if call.start <= end and start <= call.end]


def _may_have_been_seen(span: UnseenSpan, ours: Sequence[ReportedCall]) -> bool:
    """Whether the span may be from the process that recorded `ours`, the calls in its trace."""
    service = name(str(span.row.resource.get("service.name") or ""))
    ours = [call for call in ours if call.origin.service == service]
    if service or not ours or not _states_usage(span.row):
        return bool(ours)
    # Phoenix names no service. There, a span is of another call if its counts cannot be theirs.
    ours = _during(span.start // 1000, span.end // 1000, ours)
    inputs = [call.input_tokens for call in ours]
    outputs = [call.output_tokens for call in ours]
    return any(
        None in counts or _count_of(span, keys) in (*counts, sum(filter(None, counts)))
        for keys, counts in ((facts.INPUT_TOKENS, inputs), (facts.OUTPUT_TOKENS, outputs))
        if counts
    )


def _count_of(span: UnseenSpan, keys: tuple[str, ...]) -> int | None:
    return count(*map(span.row.attributes.get, keys))


class _Rerun:
    def __init__(self, recorded: dict[bytes, UnseenSpan], keys: tuple[str, ...]) -> None:
        self._recorded = recorded
        self._keys = keys
        self.doubtful: list[SpanRow] = []
        """The spans with token counts that no reader took for a call, each as a call of unknown cost."""
        self._running: dict[bytes, dict[bytes, _Running]] = {}  # by trace, until its last span ends
        self._open: defaultdict[str, dict[bytes, _Running]] = defaultdict(dict)  # by scope
        key = settings.key(None) or False  # these digests are never shown, and reading makes no key file
        self._processor = public.ProcessorGroup(
            [
                public.CountsOnlyProcessor(keep=(), every_span=False, spare=(), dimensions=()),
                public.FingerprintProcessor(key=key),
                public.ReplaySummaryProcessor(key=key),
                public.LineageProcessor(),
                public.CacheProcessor(),
            ]
        )

    def rows(self, show: Callable[[str, int], None]) -> Iterator[SpanRow]:
        """Yield the row of each span that our processors find to be a call."""
        recorded = self._recorded
        left = Counter(span_id[:TRACE_ID_BYTES] for span_id in recorded)
        depths = {span.id: len(self._ancestry(span)) for span in recorded.values()}
        # Of spans that end at the same moment, the inner one goes first.
        steps = [(span.end, _END, -depths[span.id], span.id) for span in recorded.values()]
        steps += [(span.start, _START, depths[span.id], span.id) for span in recorded.values()]
        step_name = f"Digesting {len(recorded):,} spans"
        for _, step, _, span_id in sorted(steps):
            if span_id not in recorded:  # it took no time, and has ended
                continue
            running = self._started(recorded[span_id])
            if step == _START:
                continue
            span = recorded.pop(span_id)
            del self._open[span.row.scope][span_id]
            live = spans.as_sdk_span(running.span)
            is_doubtful = _states_usage(span.row) and not _tells_of_a_call(live)
            running.context.run(running.span.end, span.end)
            if attributes.STATUS in spans.attributes_of(live) and span.row.trace_id:
                yield self._row_of(span, live)
            elif is_doubtful:
                self.doubtful.append(_without_usage(self._row_of(span, live)))
            trace_id = span_id[:TRACE_ID_BYTES]
            left[trace_id] -= 1
            if not left[trace_id]:
                del self._running[trace_id]
            show(step_name, 0)

    def _ancestry(self, span: UnseenSpan | None) -> dict[bytes, UnseenSpan]:
        """The span and those around it that have not ended, innermost first. Damaged ids may form a loop."""
        line: dict[bytes, UnseenSpan] = {}
        while span and span.id not in line:
            line[span.id] = span
            span = self._recorded.get(span.parent_id or b"")
        return line

    def _started(self, span: UnseenSpan) -> _Running:
        """Start the span if it has not started, and before it those around it, whatever the clocks say."""
        trace = self._running.setdefault(span.id[:TRACE_ID_BYTES], {})
        if span.id not in trace:
            for each in reversed(self._ancestry(span).values()):
                if each.id not in trace:
                    trace[each.id] = self._start(each, trace.get(each.parent_id or b""))
        return trace[span.id]

    def _start(self, recorded: UnseenSpan, parent: _Running | None) -> _Running:
        row = recorded.row
        parent_ids = _span_context(recorded.parent_id) if recorded.parent_id else None
        span = rerun.unstarted_span(
            self._processor, row.scope, row.name, _span_context(recorded.id), parent_ids
        )
        fields = _as_they_were(row.attributes)
        is_masked = "logfire.scrubbed" in fields and any(_SCRUBBED in str(text) for text in texts_in(fields))
        rerun.fill(span, fields, row.events, row.dropped_attributes + is_masked, row.dropped_events)
        if row.failed:
            span.set_status(StatusCode.ERROR, row.status_message)
        around = self._other_library_around(recorded, parent) or parent
        context = around.context.copy() if around else Context()
        context.run(span.start, recorded.start, set_span_in_context(parent.span) if parent else None)
        running = self._open[row.scope][recorded.id] = _Running(recorded, span, context)
        return running

    def _other_library_around(self, inner: UnseenSpan, parent: _Running | None) -> _Running | None:
        """Guess which span was open in the same thread or task, though it is not the parent.

        A library may not make its span the current one. A second library's span for the same call is then no
        child of it, and only the times and the tokens show that the two belong together.
        """
        earliest = parent.recorded.start if parent else 0
        others = (by_id for scope, by_id in self._open.items() if scope != inner.row.scope)
        fitting = [
            outer
            for outer in chain.from_iterable(map(dict.values, others))
            if outer.recorded.start >= earliest and _may_enclose(outer.recorded, inner)
        ]
        return max(
            fitting, key=lambda outer: (_states_usage(outer.recorded.row), outer.recorded.start), default=None
        )

    def _row_of(self, recorded: UnseenSpan, span: spans.SdkSpan) -> SpanRow:
        before = recorded.row
        left = spans.attributes_of(span)
        fields = {key: tuple(value) if type(value) is list else value for key, value in left.items()}
        # One process has just numbered the calls of all, and it cannot know of any that are missing.
        fields.pop(attributes.CALL_NUMBER, None)
        fields[attributes.PROCESS_ID] = repr([before.resource.get(key) for key in RESOURCE_KEYS])
        for key in self._keys:
            if key in before.attributes and key not in fields:
                fields[key] = _label(key, recorded)
        return replace(before, attributes=fields)


def _tells_of_a_call(span: spans.SdkSpan) -> bool:
    view = view_of(span)
    return reader_for(view) is not None or bool(usage_calls.operation_of(view))


def _without_usage(row: SpanRow) -> SpanRow:
    kept = {key: value for key, value in row.attributes.items() if not ownership.is_usage_key(key)}
    gap = {attributes.STATUS: UNSUPPORTED, attributes.SOURCE: SPAN, attributes.COST_GAP: UNREAD}
    return replace(row, attributes=kept | gap)


def _may_enclose(outer: UnseenSpan, inner: UnseenSpan) -> bool:
    if outer.end < inner.end or outer.row.resource != inner.row.resource:
        return False
    # A library may use an alias for the model. Then the input tokens must show that the call is the same.
    if not ownership.is_same_model(
        *(facts.text(span.row.attributes, facts.MODEL) for span in (outer, inner))
    ):
        one, other = (_count_of(span, facts.INPUT_TOKENS) for span in (outer, inner))
        if one is None or one != other:
            return False
    one, other = (_count_of(span, facts.OUTPUT_TOKENS) for span in (outer, inner))
    if outer.id[:TRACE_ID_BYTES] == inner.id[:TRACE_ID_BYTES]:
        return one == other or None in (one, other)
    return inner.parent_id is None and one is not None and one == other


def _label(key: str, span: UnseenSpan) -> object:
    """The processors have removed this attribute. It may still select calls, if it cannot be their text."""
    row = span.row
    value = row.attributes[key]
    if not isinstance(value, str) or not value:
        return value
    if has_genai_keys([key]) or not is_name(value) or value[0] in "[{":
        return _NOT_SHOWN
    quotable = quotes.quotable_in(_span_context(span.id).trace_id, span.start, may_hold_error=False)
    if quotable and quotes.may_hold_quote(value) and quotable.is_in(value, is_error=False, is_spared=False):
        return _NOT_SHOWN
    # A label is short, so it may also be a piece of a text that is too short for that rule.
    others = [other for other_key, other in row.attributes.items() if other_key != key]
    texts = texts_in([others, [event.attributes for event in row.events]])
    forms = value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]
    is_quote = any(form in str(text) for text in texts for form in forms)
    return _NOT_SHOWN if is_quote and not is_id(value) else value


def _span_context(span_id: bytes) -> SpanContext:
    trace = int.from_bytes(span_id[:TRACE_ID_BYTES], "big")
    span = int.from_bytes(span_id[TRACE_ID_BYTES:], "big")
    return SpanContext(trace, span, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))


def _as_they_were(fields: Fields) -> Fields:
    """Give back the types that a backend lost, and leave out the values that were scrubbed as a whole."""
    kept = (key for key, value in fields.items() if not (type(value) is str and value.startswith(_SCRUBBED)))
    return {key: _typed(fields[key]) if _NOT_TEXT.search(key) else fields[key] for key in kept}


def _typed(value: Any) -> Any:
    if type(value) is str and _PLAIN_JSON.fullmatch(value):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if type(value) is float and value.is_integer():  # a data frame's column with gaps has only floats
        return int(value)
    return tuple(value) if type(value) is list else value


@contextmanager
def _no_warnings() -> Iterator[None]:
    """The processors' warnings are for a running application. The report's notes say the same of its past."""

    def refuse(record: logging.LogRecord) -> bool:
        return False

    settings.logger.addFilter(refuse)
    try:
        yield
    finally:
        settings.logger.removeFilter(refuse)
