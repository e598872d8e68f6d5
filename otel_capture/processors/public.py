"""The public span processors. Each is a shell that switches on one step of `pipeline.py`."""

from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.trace import Span
from opentelemetry.trace import get_current_span

from .. import settings
from ..calls.digests.chain import HeldTurns
from ..privacy.recognition import is_genai_scope
from ..settings import FilePath, Globs, SpanKey
from . import pipeline
from .dimensions import Dimensions
from .fields import DigestKey
from .filtering import SpanFilter
from .metrics import CallMeter
from .pipeline import Linker, Steps
from .pricing import Pricer
from .sdk import probe, spans
from .sdk.ending import EndingProcessor
from .sdk.spans import SdkSpan
from .span_state import ORDINARY, STATE, is_genai, note_start, state_of


class CaptureProcessor(EndingProcessor):
    """What all our processors do: tell a GenAI span from others, and take their steps on it."""

    _steps = Steps()

    def _configure(self) -> None:
        """Apply the arguments of a later ``install``. An argument that is ``None`` changes nothing."""

    @property
    def counts_unsampled(self) -> bool:
        return self._steps.meter is not None and self._steps.meter.instruments is not None

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        started = spans.as_sdk_span(span)
        try:
            if started.parent is not None:
                spans.note_enclosing(span, get_current_span(parent_context))
            if is_genai_scope(spans.scope_name(started)):
                if not hasattr(span, STATE):
                    note_start(started, parent_context)
                if self._steps.dimensions and self._steps.dimensions.keys:
                    self._steps.dimensions.note_baggage(started, parent_context)
        except Exception as error:
            settings.warn_once(f"otel-capture failed on a span's start ({type(error).__name__})")

    def _ending(self, span: SdkSpan) -> None:
        text_filter = self._steps.filter
        state = getattr(span, STATE, None)
        if state is None:
            if text_filter and text_filter.apply_if_known(span):
                return
            # It has a state by now if another processor, running at once, has just removed what marked it.
            state = state_of(span) if is_genai(span) or hasattr(span, STATE) else ORDINARY
            setattr(span, STATE, state)
        if state is not ORDINARY:
            with state.lock:
                pipeline.process(span, state, self._steps)
        elif text_filter:
            text_filter.apply(span, state)


class ProcessorGroup(CaptureProcessor):
    """Several of our processors as one: the SDK calls each of its processors three times for every span."""

    def __init__(self, members: Sequence[CaptureProcessor]) -> None:
        self._members = tuple(members)
        steps = [(name, getattr(member._steps, name)) for member in members for name in Steps.__slots__]
        self._steps = Steps(**{name: step for name, step in steps if step})


class CountsOnlyProcessor(CaptureProcessor):
    """Puts counts and the names of used tools on each model call, and removes the text from every GenAI span.

    Other spans lose what quotes a model call. ``keep`` (``OTEL_CAPTURE_KEEP``) has globs of more attribute
    keys to keep. ``every_span`` (``OTEL_CAPTURE_EVERY_SPAN``) treats all spans like GenAI ones, but for those
    whose instrumentation scope fits a glob of ``spare`` (``OTEL_CAPTURE_SPARE``). ``dimensions``
    (``OTEL_CAPTURE_DIMENSIONS``) has the keys to copy to each call from the spans around it, or from baggage.
    """

    def __init__(
        self,
        *,
        keep: Globs = None,
        every_span: bool | None = None,
        spare: Globs = None,
        dimensions: Globs = None,
    ) -> None:
        if not probe.can_remove_text():
            raise probe.refusal("spans")
        self._filter = SpanFilter()
        self._dimensions = Dimensions()
        self._configure(
            keep=settings.keep(keep),
            every_span=settings.every_span(every_span),
            spare=settings.spare(spare),
            dimensions=settings.dimensions(dimensions),
        )
        self._steps = Steps(counts=HeldTurns(), dimensions=self._dimensions, filter=self._filter)

    def _configure(
        self,
        *,
        keep: Globs = None,
        every_span: bool | None = None,
        spare: Globs = None,
        dimensions: Globs = None,
    ) -> None:
        self._filter.configure(keep, every_span, spare)
        if dimensions is not None:
            self._dimensions.use(settings.dimensions(dimensions))
        self._filter._scrubber.use_dimensions(self._dimensions.keys)


class _KeyedProcessor(CaptureProcessor):
    _key: DigestKey

    def _configure(self, *, key: SpanKey = None) -> None:
        if key is not None:
            self._key.use(key)


class FingerprintProcessor(_KeyedProcessor):
    """Puts ``otel_capture.fingerprint.*`` on each model call.

    The digests are keyed by ``key``, else by ``OTEL_CAPTURE_KEY``, else by a random key in the user's state
    folder. With ``key=False`` they are not, and anyone who guesses a short text can confirm the guess.
    """

    def __init__(self, *, key: SpanKey = None) -> None:
        self._key = DigestKey(key)
        self._steps = Steps(fingerprints=self._key)


class ReplaySummaryProcessor(_KeyedProcessor):
    """Puts ``otel_capture.replay.*`` on each model call. Give it the key of ``FingerprintProcessor``."""

    def __init__(self, *, key: SpanKey = None) -> None:
        self._key = DigestKey(key)
        self._steps = Steps(replay=self._key)


class LinkingProcessor(CaptureProcessor):
    _linker: Linker

    def _configure(self, *, max_bytes: int | None = None) -> None:
        self._linker.resize(max_bytes)


class LineageProcessor(LinkingProcessor):
    """Puts ``otel_capture.lineage.*`` on each model call, and links it to the call that it continued.

    It remembers recent calls as digests, in at most ``max_bytes`` (``OTEL_CAPTURE_LINEAGE_MAX_BYTES``).
    """

    def __init__(self, *, max_bytes: int | None = None) -> None:
        self._linker = Linker(max_bytes)
        self._steps = Steps(lineage=self._linker)


class CacheProcessor(LinkingProcessor):
    """Puts ``otel_capture.cache.*`` on each model call: whether the provider's prompt cache hit, and why not.

    It shares one index of recent calls with ``LineageProcessor``, of at most ``max_bytes``. It also writes
    the call's cost, which depends on the cache, by the file ``prices`` (``OTEL_CAPTURE_PRICES``) or the list.
    """

    def __init__(self, *, max_bytes: int | None = None, prices: FilePath | None = None) -> None:
        self._linker = Linker(max_bytes)
        self._pricer = Pricer(prices)
        self._steps = Steps(cache=self._linker, prices=self._pricer)

    def _configure(self, *, max_bytes: int | None = None, prices: FilePath | None = None) -> None:
        super()._configure(max_bytes=max_bytes)
        self._pricer.use(prices)


class ExchangeRingProcessor(CaptureProcessor):
    """Keeps each model call's text in the exchange ring, only while ``OTEL_CAPTURE_DEBUG_EXCHANGES`` is on.

    A span's run is its ``gen_ai.conversation.id``, else its trace id in hex.
    """

    _steps = Steps(ring=True)


class MetricsProcessor(CaptureProcessor):
    """Counts each call in metrics. It needs what all the others find, so only ``install`` adds it, last."""

    def __init__(self, *, meter_provider: MeterProvider | None = None) -> None:
        if meter_provider is not None and not hasattr(meter_provider, "get_meter"):
            raise TypeError(f"meter_provider must be a MeterProvider, not {type(meter_provider).__name__}")
        self._meter = CallMeter()
        self._steps = Steps(meter=self._meter)

    def _configure(self, *, meter_provider: MeterProvider | None = None) -> None:
        self._meter.use(meter_provider)
