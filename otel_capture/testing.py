"""A guard for your tests: record an agent's model calls, and assert on the report. It needs no extra."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

from .installation import install
from .processors import numbering, ownership, wire_call
from .processors.public import (
    LinkingProcessor,
)
from .processors.sdk import providers, unsampled
from .processors.span_file import otlp_line
from .report.analysis.conditions import NAMES, names_of
from .report.analysis.findings import Finding
from .report.analysis.summary import Report, report_on
from .report.model.calls import ReportedCall, hex_ids
from .report.render import guards, wording
from .report.render.json_output import render_json
from .report.render.rollouts import rollout_row, summary_lines
from .wire import switch

__all__ = ["Recording", "recording"]

_CALLS_LISTED = 5


class Recording:
    """What ``recording`` gives: the spans that have ended in its block so far."""

    def __init__(self) -> None:
        self._spans: list[ReadableSpan] = []

    @property
    def report(self) -> dict[str, Any]:
        """What ``otel-capture report --json`` prints."""
        report: dict[str, Any] = json.loads("".join(render_json(self._report())))
        return report | {"files": []}

    @property
    def rollouts(self) -> list[dict[str, Any]]:
        """The rows that ``otel-capture rollouts --json`` prints."""
        return list(map(rollout_row, self._report().rollouts()))

    def assert_none(self, *names: str) -> None:
        """Fail if a call or a finding has one of these names of ``--fail-on``, or if none could have."""
        __tracebackhide__ = True  # pytest then points at the test
        forbidden = {name.strip() for listed in names for name in listed.split(",")}
        if not forbidden or forbidden - NAMES.keys():
            raise ValueError(f"assert_none takes one or more of: {', '.join(NAMES)}")
        report = self._report()
        found = [
            f"call {number} of {conversation.label} {_explain(call)}"
            for conversation in report.conversations
            for number, call in enumerate(conversation.calls, 1)
            if forbidden & names_of(call)
        ]
        if found:
            matched = forbidden & set().union(*map(names_of, report.calls()))
            heading = f"{', '.join(sorted(matched))} in {wording.counted(len(found), 'call')}"
            raise AssertionError("\n".join([heading, *found[:_CALLS_LISTED]]))
        if findings := guards.forbidden_findings(report, forbidden):
            raise AssertionError("\n".join(map(_describe, findings)))
        matched_rollouts = guards.forbidden_rollouts(report, forbidden)
        if matched_rollouts:
            lines = summary_lines(report.rollouts())
            raise AssertionError("\n".join([", ".join(matched_rollouts), *lines]))
        if not report.totals.calls:
            raise AssertionError(
                "no model call was recorded; the agent must call its model over HTTP with the wire on, "
                "or through an instrumentation or model_call"
            )
        if reason := guards.missing_data(report, forbidden):
            raise AssertionError(f"cannot judge: {reason}")
        if warning := guards.unlinked_warning(report):
            warnings.warn(warning, stacklevel=2)

    def _report(self) -> Report:
        with TemporaryDirectory(prefix="otel-capture-") as folder:
            file = Path(folder, "spans.jsonl")
            file.write_bytes(b"".join(map(otlp_line, tuple(self._spans))))
            return report_on([str(file)])


def _describe(finding: Finding) -> str:
    label, (meaning, cure) = wording.finding_label(finding.kind, finding.name), finding.description
    return f"{label}: {wording.finding_saving(finding)}\n  {meaning}. {wording.finding_note(finding)} {cure}"


def _explain(call: ReportedCall) -> str:
    lineage, names = call.lineage, names_of(call)
    place = (
        "" if lineage.change_index is None else f", at item {lineage.change_index} ({lineage.change_role})"
    )
    reasons = (f"  {name}: {text.meaning}. {text.advice}" for name, text in NAMES.items() if name in names)
    return "\n".join([f"(span {hex_ids(call.id)[1]}){place}:", *reasons])


class _Recorder(unsampled.CallKeeper):
    """One for each provider, as the SDK cannot take a processor off."""

    def __init__(self) -> None:
        self.open: list[Recording] = []

    def on_end(self, span: ReadableSpan) -> None:
        for each in tuple(self.open):
            each._spans.append(span)


@contextmanager
def recording(provider: Any = None, *, wire: bool | None = None) -> Iterator[Recording]:
    """Record the model calls of a block, after calling ``install`` on ``provider``.

    The default is the global provider; if there is none, one is set that exports nothing. Earlier calls are
    forgotten, so that no test depends on which ran before it. The calls are read from HTTP for the length of
    the block, unless ``wire=False``, here or in an earlier ``install``, or ``OTEL_CAPTURE_WIRE`` says not to.
    Every call is recorded, whatever the provider's sampler says.
    """
    if provider is None or isinstance(provider, trace.ProxyTracerProvider):
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())
        provider = trace.get_tracer_provider()
    reads_wire = switch.is_wanted(wire)
    with (
        switch.chosen(provider if reads_wire else None),
        ownership.one_trace(),
        unsampled.watching_libraries(),
    ):
        recorder = _recorder_of(install(provider))
        run = Recording()
        recorder.open.append(run)
        recorder.keeps_unsampled = True
        try:
            yield run
        finally:
            if reads_wire and len(recorder.open) == 1:
                wire_call.abandon_all()
            recorder.open.remove(run)
            recorder.keeps_unsampled = bool(recorder.open)


def _recorder_of(provider: Any) -> _Recorder:
    """The provider's recorder. Unless a recording is open, the provider forgets its earlier calls."""
    processors = providers.span_processors(provider)
    recorder = next((each for each in processors if isinstance(each, _Recorder)), None)
    if recorder is None:
        recorder = _Recorder()
        provider.add_span_processor(recorder)
    if recorder.open:
        return recorder
    numbering.start_again(providers.pipeline(provider))
    for processor in processors:
        if isinstance(processor, LinkingProcessor):
            processor._linker.lineage.clear()
    return recorder
