"""Count each call in the process, sampled or not: in OpenTelemetry's GenAI histograms, and in our counters.

The labels come from a span that has lost its text already, so they can hold none.

We leave a standard histogram to a library that has a span around the call, and has made a histogram of that
name. Without such a library each attempt is a call, so a retry adds a failed call to the durations.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any
from weakref import WeakSet

from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation

from .. import attributes, settings
from ..calls import facts
from ..calls.call import Attempt, Call
from ..calls.prices.costs import PARTIAL, UNKNOWN, Cost
from ..history.lineage import REPEATED, ROOT
from . import garbage
from .pricing import PRICE_LIST
from .sdk import meters, spans, unsampled
from .sdk.spans import SdkSpan
from .span_state import SpanState

Labels = tuple[tuple[str, Any], ...]

TOKEN_USAGE = "gen_ai.client.token.usage"
DURATION = "gen_ai.client.operation.duration"
TIME_TO_FIRST_CHUNK = "gen_ai.client.operation.time_to_first_chunk"
COST = "otel_capture.cost"
UNPRICED_CALLS = "otel_capture.unpriced_calls"
CONVERSATIONS = "otel_capture.conversations"
ATTEMPTS = "otel_capture.attempts"

_SECONDS = [0.01 * 2**power for power in range(14)]
_TOKENS = [4**power for power in range(14)]
# The units, descriptions and buckets of the official instrumentations, so that a backend can add both up.
_HISTOGRAMS: dict[str, tuple[str, str, list[Any]]] = {
    TOKEN_USAGE: ("{token}", "Number of input and output tokens used by GenAI clients", _TOKENS),
    DURATION: ("s", "Duration of GenAI client operation", _SECONDS),
    TIME_TO_FIRST_CHUNK: (
        "s",
        "Time to receive the first chunk, measured from when the client issues the generation request to "
        "when the first chunk is received in the response stream.",
        _SECONDS,
    ),
}
_COUNTERS = {
    COST: ("{USD}", "The known cost of model calls, in dollars"),
    UNPRICED_CALLS: ("{call}", "Model calls whose cost is known only in part, or not at all"),
    CONVERSATIONS: ("{conversation}", "Model calls that began a conversation"),
    ATTEMPTS: ("{attempt}", "HTTP requests to a model, retried ones included"),
}
# Each label has the first name in its group, and the first value that the span has under any of them.
_OUR_LABELS = (facts.PROVIDER, facts.MODEL, facts.AGENT)
_STANDARD_LABELS = (
    (facts.OPERATION,),
    facts.PROVIDER,
    facts.MODEL,
    facts.REPLY_MODEL,
    facts.SERVER_ADDRESS,
    (facts.SERVER_PORT,),
    (facts.ERROR_TYPE,),
)
_TOKEN_TYPE = "gen_ai.token.type"
_OTHER = "other"
_MAX_VALUES = 1000  # of one label
_MAX_SERIES = 10_000  # the values of several labels multiply
_INSTRUMENTS = "_otel_capture_instruments"


class _LabelLimit:
    """Keeps the number of series bounded. What does not fit counts as `other`, so the sums stay whole."""

    def __init__(self) -> None:
        self._values: defaultdict[str, set[object]] = defaultdict(set)
        self._series: set[Labels] = set()

    def apply(self, labels: Labels) -> Labels:
        if labels in self._series:
            return labels
        labels = tuple((key, self._value(key, value)) for key, value in labels)
        if len(self._series) < _MAX_SERIES:
            self._series.add(labels)
        return labels if labels in self._series else tuple((key, _OTHER) for key, _ in labels)

    def _value(self, key: str, value: object) -> object:
        seen = self._values[key]
        if len(seen) < _MAX_VALUES:
            seen.add(value)
        return value if value in seen else _OTHER


class _Instruments:
    """Our instruments on one meter provider.

    We add up the counters ourselves, and the SDK reads them when it exports. That is several times cheaper
    for a call than the SDK's own counters.
    """

    def __init__(self, provider: MeterProvider) -> None:
        self.provider = provider
        self.forget()
        meter = provider.get_meter("otel_capture", settings.version())
        self.histograms = {
            name: meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)
            for name, (unit, description, buckets) in _HISTOGRAMS.items()
        }
        for name, (unit, description) in _COUNTERS.items():
            meter.create_observable_counter(name, [partial(self._observe, name)], unit, description)
        _all_instruments.add(self)

    def forget(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end another call while we hold it
        self._totals: dict[str, dict[Labels, float]] = {name: {} for name in _COUNTERS}
        self.our_limit = _LabelLimit()
        self.standard_limit = _LabelLimit()
        self.attempt_limit = _LabelLimit()

    def add(self, name: str, labels: Labels, amount: float = 1) -> None:
        with self._lock:
            totals = self._totals[name]
            totals[labels] = totals.get(labels, 0) + amount

    def add_cost(self, labels: Labels, get_cost: Callable[[], Cost]) -> None:
        cost = get_cost()
        if cost.usd:
            self.add(COST, labels, float(cost.usd))
        if cost.status in (PARTIAL, UNKNOWN):
            self.add(UNPRICED_CALLS, labels)

    def _observe(self, name: str, options: CallbackOptions) -> Iterable[Observation]:
        return [Observation(total, dict(labels)) for labels, total in self._totals[name].copy().items()]


_all_instruments: WeakSet[_Instruments] = WeakSet()


def _forget_the_parents_totals() -> None:
    for instruments in _all_instruments:
        instruments.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_totals)


class CallMeter:
    """Counts on the given meter provider, or on the global one from the moment that one is set."""

    def __init__(self) -> None:
        self.instruments: _Instruments | None = None
        self._is_waiting = False

    def use(self, provider: MeterProvider | None) -> None:
        if provider is not None:
            self._start(provider)
        elif self.instruments is None and not self._is_waiting:
            self._is_waiting = True
            meters.when_global_provider_is_set(self._start_on_global)

    def _start_on_global(self, provider: MeterProvider) -> None:
        """This may run inside the application's ``set_meter_provider``."""
        try:
            if self.instruments is None:
                self._start(provider)
        except Exception as error:
            settings.warn_once(f"The global meter provider refused our metrics ({type(error).__name__})")

    def _start(self, provider: MeterProvider) -> None:
        if meters.is_switched_off(provider):
            self.instruments = None
            return
        if not hasattr(provider, _INSTRUMENTS):  # the SDK would not read a second set of counters
            setattr(provider, _INSTRUMENTS, _Instruments(provider))
        self.instruments = getattr(provider, _INSTRUMENTS)
        unsampled.watch_libraries()
        garbage.watch()
        PRICE_LIST.load()

    def count(self, span: SdkSpan, state: SpanState, call: Call) -> None:
        """This never raises."""
        try:
            if self.instruments is not None:
                self._count(self.instruments, span, state, call)
        except Exception as error:
            settings.warn_once(f"otel-capture could not count a call ({type(error).__name__})")

    def _count(self, instruments: _Instruments, span: SdkSpan, state: SpanState, call: Call) -> None:
        fields = spans.attributes_of(span)
        dimensions = [(key,) for key in fields.get(attributes.DIMENSIONS, ())]
        labels = instruments.our_limit.apply(_labels(fields, (*_OUR_LABELS, *dimensions)))
        sent = state.sent or call
        for attempt in sent.attempts:
            instruments.add(ATTEMPTS, _attempt_labels(instruments, labels, attempt))
        if _begins_conversation(state, call, fields):
            instruments.add(CONVERSATIONS, labels)
        if state.get_cost is not None:
            PRICE_LIST.after_loading(partial(instruments.add_cost, labels, state.get_cost))

        libraries = {spans.scope_name(span), *sent.told_by} - {"otel_capture"}
        taken = meters.instruments_of(libraries, instruments.provider) if libraries else ()
        standard = dict(instruments.standard_limit.apply(_labels(fields, _STANDARD_LABELS)))
        if standard.get(facts.SERVER_PORT) in (80, 443):  # the official instrumentations leave these out
            del standard[facts.SERVER_PORT]
        for name, amount, own_labels in _measurements(span, call, fields, standard):
            if name not in taken:
                garbage.run_outside(partial(instruments.histograms[name].record, amount, own_labels))


def _labels(fields: Mapping[str, Any], groups: Iterable[tuple[str, ...]]) -> Labels:
    labels = []
    for keys in groups:
        for key in keys:
            if isinstance(fields.get(key), (str, int, float)):
                labels.append((keys[0], fields[key]))
                break
    return tuple(labels)


def _attempt_labels(instruments: _Instruments, labels: Labels, attempt: Attempt) -> Labels:
    if attempt.error:
        labels = instruments.attempt_limit.apply((*labels, (facts.ERROR_TYPE, attempt.error)))
    return (*labels, (facts.HTTP_STATUS, attempt.status)) if attempt.status else labels


def _begins_conversation(state: SpanState, call: Call, fields: Mapping[str, Any]) -> bool:
    """A first call that fails begins nothing, but its retry does."""
    if state.placement is None or facts.ERROR_TYPE in fields:
        return False
    _, verdict = state.placement
    if verdict.status != REPEATED:
        return verdict.status == ROOT
    has_history = call.request is None or call.request.turn is not None or bool(call.previous_response_id)
    return not has_history and verdict.earlier is not None and verdict.earlier.input_tokens is None


def _measurements(
    span: SdkSpan, call: Call, fields: Mapping[str, Any], labels: dict[str, Any]
) -> Iterator[tuple[str, float, dict[str, Any]]]:
    yield DURATION, max(spans.end_of(span) - span.start_time, 0) / 1e9, labels
    first_chunk = fields.get(facts.TIME_TO_FIRST_CHUNK)
    if type(first_chunk) is float:
        yield TIME_TO_FIRST_CHUNK, first_chunk, labels
    if call.input_tokens is not None:
        yield TOKEN_USAGE, call.input_tokens, labels | {_TOKEN_TYPE: "input"}
    output_tokens = facts.count(fields, facts.OUTPUT_TOKENS)
    if output_tokens is not None and fields.get(facts.OPERATION) not in (facts.EMBEDDINGS, facts.RERANK):
        yield TOKEN_USAGE, output_tokens, labels | {_TOKEN_TYPE: "output"}
