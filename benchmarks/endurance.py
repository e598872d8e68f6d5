"""A million calls in 100,000 conversations: is memory flat, and does every span arrive, linked?

Run it as `python -m benchmarks.endurance`. It exits with 1 if not. It reads the memory from /proc.
"""

import argparse
import os
import random
import sys
from collections import Counter
from pathlib import Path

from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

import otel_capture
from benchmarks import contenders, workloads
from benchmarks.forms import Forms

CALLS_EACH, AT_ONCE = 10, 500
BOUND_MIB = 64 + 64 + 48  # the lineage index, the memo of digests, and that of quotes


class Counting(SpanExporter):
    def __init__(self) -> None:
        self.outcomes: Counter[tuple] = Counter()

    def export(self, spans) -> SpanExportResult:
        for span in spans:
            self.outcomes[
                span.attributes["otel_capture.status"], span.attributes["otel_capture.lineage.status"]
            ] += 1
        return SpanExportResult.SUCCESS


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    batches = max(parser.parse_args().conversations // AT_ONCE, 10)
    provider, exporter, rng = contenders.provider(True), Counting(), random.Random(0)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer(contenders.SCOPE)
    # One batch serves for all: a new system prompt makes each conversation a new one.
    calls, forms = workloads.interleaved(rng, AT_ONCE, CALLS_EACH), Forms()
    for call in calls:
        forms.json_attributes(call)
    before, grown = resident_mib(), []
    for batch in range(batches):
        for number, call in enumerate(calls):
            name = f"{call.conversation}-{batch}"
            if number % 2:
                attributes = forms.json_attributes(call)
                attributes |= {"gen_ai.conversation.id": name, "gen_ai.system_instructions": name}
                tracer.start_span("chat", attributes=attributes).end()
            else:
                request, response = forms.bodies(call)
                with otel_capture.model_call({**request, "system": name}, None, name, provider) as traced:
                    traced.set_response(response)
        if (batch + 1) % (batches // 10) == 0:
            grown.append(resident_mib() - before)
            print(f"{exporter.outcomes.total():>9,} spans: {grown[-1]:+.0f} MiB", flush=True)

    conversations = batches * AT_ONCE
    expected = {("ok", "root"): conversations, ("ok", "continued"): conversations * (CALLS_EACH - 1)}
    checks = {
        f"every span arrived and is linked: {dict(exporter.outcomes)}": exporter.outcomes == expected,
        f"memory stays within {BOUND_MIB} MiB": max(grown) <= BOUND_MIB,
        "memory is flat: the second half's peak is within 5% of the first's": max(grown[5:])
        <= 1.05 * max(grown[:5]),
    }
    for check, holds in checks.items():
        print("yes" if holds else "NO ", check)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
