"""A call's whole way, from the end of its span to the exporter. Read ``process`` first."""

from dataclasses import dataclass
from typing import Any

from .. import attributes, settings
from ..calls import facts
from ..calls.call import ERROR, USAGE_ONLY, WIRE, Call, end_call
from ..calls.digests.chain import HeldTurns
from ..history import ring
from ..history.lineage import Lineage, Origin, Verdict
from ..history.ring.store import Entry
from ..readers import reader_for
from ..readers.view import SpanView, inherited, renamed
from . import cache, fields, numbering, ownership, reading, tokens, usage_calls
from .dimensions import Dimensions
from .fields import DigestKey
from .filtering import SpanFilter
from .metrics import CallMeter
from .pricing import Pricer
from .sdk import spans
from .sdk.spans import SdkSpan
from .span_state import SpanState, note_parent, view_of


class Linker:
    """Holds the index of recent calls for a step that needs a call's parent.

    The first linker to see a call searches its own index. Any other then adopts that index and the result.
    """

    def __init__(self, max_bytes: int | None) -> None:
        self._max_bytes = max_bytes
        self.lineage = Lineage(settings.lineage_max_bytes(max_bytes))

    def resize(self, max_bytes: int | None) -> None:
        if max_bytes is not None:
            self._max_bytes = self.lineage.max_bytes = settings.lineage_max_bytes(max_bytes)

    def link(self, span: SdkSpan, state: SpanState, call: Call) -> Verdict:
        if state.placement is None:
            ids = span.context
            origin = Origin(
                ids.trace_id, ids.span_id, int(ids.trace_flags), span.start_time, spans.end_of(span)
            )
            state.placement = self.lineage, self.lineage.place(call, origin, state.conversation)
        lineage, verdict = state.placement
        if lineage is not self.lineage:
            self.lineage = lineage
            self.resize(self._max_bytes)
        return verdict


@dataclass(frozen=True, slots=True)
class Steps:
    """The steps to take, each with what it needs. ``install`` takes them all."""

    fingerprints: DigestKey | None = None
    replay: DigestKey | None = None
    lineage: Linker | None = None
    cache: Linker | None = None
    prices: Pricer | None = None
    counts: HeldTurns | None = None
    dimensions: Dimensions | None = None
    ring: bool = False
    filter: SpanFilter | None = None
    meter: CallMeter | None = None


def process(span: SdkSpan, state: SpanState, steps: Steps) -> None:
    """Turn a GenAI span that is ending into one that may leave the process. This never raises."""
    found: dict[str, Any] = {}
    try:
        # Choose the source, and digest. A call from the wire or from `model_call` is digested already.
        if not state.is_read:
            state.is_read = True
            state.call = _call_of(span, state)
        call = state.call
        if call is not None:
            is_conversation = call.status != USAGE_ONLY  # an embedding, say, has only a bill
            if steps.fingerprints:
                found |= fields.fingerprints(call, state, steps.fingerprints)
            if steps.replay and is_conversation:
                found |= fields.replay_summary(call, steps.replay)
            # Link the call to its parent, check any token ids, and judge the prompt cache by that.
            if steps.lineage and is_conversation:
                found |= _link(span, state, call, steps.lineage)
            if steps.cache and is_conversation:
                verdict = steps.cache.link(span, state, call)
                found |= cache.judge_call(span, call, verdict, steps.cache.lineage)
            # Price the call, and say whom it was for.
            if steps.prices and state.get_cost is None:
                bill, state.get_cost = steps.prices.price(span, call, found)
                found |= bill
            if steps.dimensions and steps.dimensions.keys:
                steps.dimensions.copy_to(span, state)
            # Count what fills the request.
            if steps.counts and is_conversation:
                found |= fields.counts(call, steps.counts)
            if steps.ring and is_conversation:
                _keep_in_ring(span, state, call)
    except Exception as error:
        # Only the type: the message of an error that is not ours may quote the prompt.
        settings.warn_once(f"otel-capture failed on a span ({type(error).__name__})")
        found[attributes.STATUS] = ERROR
    # Remove the text, whatever became of the call, and write what we found.
    if steps.filter is None or steps.filter.apply(span, state):
        spans.add_attributes(span, found)
    # The metrics take their labels from what is left.
    if steps.meter and steps.meter.instruments and state.call is not None:
        steps.meter.count(span, state, state.call)


def _link(span: SdkSpan, state: SpanState, call: Call, linker: Linker) -> fields.Fields:
    verdict = linker.link(span, state, call)
    checked: fields.Fields = {}
    if call.token_ids:
        verdict, checked = tokens.check_call(call, verdict, linker.lineage)
    return fields.lineage(span, state, call, verdict) | checked


def _call_of(span: SdkSpan, state: SpanState) -> Call | None:
    """Return the span's call, or ``None`` if it is no model call or another span is the call's row."""
    note_parent(span, state)
    view = view_of(span)
    state.logs = []
    call = state.call
    state.call = None  # until we know that this span is the row
    if state.sent_inside:
        call = ownership.settle(span, state, view, call)
        if state.yields_to_wire:
            return None
    cure = ""
    reader = reader_for(view) if call is None else None
    if reader is not None:
        if reader.only_opens(view):  # it is no row itself, but a span inside it must know of it
            ownership.is_row(span, state, reading.read_span(span, view, reader))
            return None
        if reader.nests and ownership.wraps_its_call(span, state):
            return None
        call = reading.read_span(span, view, reader)
        cure = reader.cure
        reading.amend(span, view, reader.facts(view))
    call = call or usage_calls.read_span(span, view)
    if call is None:
        spans.add_attributes(span, renamed(view))
        return None
    _complete(span, state, view, call)
    if not ownership.is_row(span, state, call):
        return None
    spans.add_attributes(span, {attributes.STATUS: call.status, attributes.SOURCE: call.source})
    if call.gap:
        spans.add_attributes(span, {attributes.COST_GAP: call.gap})
    spans.add_attributes(span, numbering.number(span))
    reading.warn_if_unread(call, view.failed, cure)
    return call


def _complete(span: SdkSpan, state: SpanState, view: SpanView, call: Call) -> None:
    """Add to the call what only its span, and the spans around it, can tell."""
    outer = [SpanView(scope, "", fields) for scope, fields in spans.enclosing(span)]
    around = inherited(view, outer or list(view.ancestors()))
    if call.session:
        around.pop(facts.CONVERSATION_ID, None)
    reading.amend(span, view, around)
    own = view.attributes
    end_call(call, view.failed)
    call.response_id = call.response_id or facts.text(own, facts.RESPONSE_ID)
    call.model = call.model or facts.text(own, facts.MODEL)
    call.server = facts.text(own, facts.SERVER_ADDRESS)
    if call.input_tokens is None:
        call.input_tokens = facts.input_tokens(view.scope, own)
    if view.failed and call.input_tokens is None and call.source != WIRE and not call.gap:
        call.gap = state.sent.gap if state.sent else reading.gap_of_failure(view)
    if span.parent is None and ownership.has_one_trace():
        call.is_in_process_trace = True
    state.conversation = facts.text(own, facts.CONVERSATION)
    state.conversation_id = str(own.get(facts.CONVERSATION_ID) or "")
    if state.conversation:
        call.session = b""
    else:
        state.conversation = call.session.hex()


def _keep_in_ring(span: SdkSpan, state: SpanState, call: Call) -> None:
    transcript = call.transcript
    call.transcript = None
    if transcript is not None and settings.debug_exchanges_enabled():
        run_id = state.conversation_id or f"{span.context.trace_id:032x}"
        span_id = f"{span.context.span_id:016x}"
        times = span.start_time, spans.end_of(span)
        ring.keep(
            Entry(run_id, call.model or None, call.input_tokens, transcript, span_id, times, state.rewrite)
        )
