"""Run an agent with common faults, and again without them. Read its calls from the wire, and compare."""

import argparse
import os
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table

import otel_capture
from examples import agent
from examples.loopback import serve
from examples.receiver import Receiver
from examples.stand_in import StandIn
from otel_capture.cli.main import main as report

# Each of these conversations has a fault of its own, and all of them are offered tools that they never use.
FAULTS = {
    "old-result-trimmed": agent.with_an_old_result_trimmed,
    "two-servers": agent.unchanged,
    "clock-in-the-prompt": agent.with_a_clock,
}
COLUMNS = {
    "Digest": "otel_capture.fingerprint.conversation",
    "Lineage": "otel_capture.lineage.change",
    "Tokens": "gen_ai.usage.input_tokens",
    "Cache": "otel_capture.cache.status",
    "Missed": "otel_capture.cache.missed_tokens",
    "Cause": "otel_capture.cache.cause",
}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; its key is OPENAI_API_KEY")
    parser.add_argument("--model", default="gpt-4o", help="the stand-in answers to any name")
    parser.add_argument(
        "--out", type=Path, default=Path("build/demo"), help="where the spans and the page go"
    )
    arguments = parser.parse_args(argv)

    arguments.out.mkdir(parents=True, exist_ok=True)
    before, after = arguments.out / "before.jsonl", arguments.out / "after.jsonl"
    receiver, said = Receiver(), []
    with ExitStack() as stack:
        provider = start_tracing(stack.enter_context(serve(receiver.answer)))
        stack.callback(provider.shutdown)
        url = arguments.base_url or stack.enter_context(serve(StandIn().answer))
        key = os.getenv("OPENAI_API_KEY") if arguments.base_url else None
        client = openai.OpenAI(base_url=url, api_key=key or "none")
        clients = {name: [client] for name in FAULTS}
        if arguments.base_url:
            del clients["two-servers"]
        else:  # by another name, as two regions would have
            second = stack.enter_context(serve(StandIn().answer)).replace("127.0.0.1", "localhost")
            clients["two-servers"].append(client.with_options(base_url=second))
        try:
            for name, servers in clients.items():
                said += agent.run(servers, arguments.model, name, FAULTS[name], agent.ALL_TOOLS)
            provider.force_flush()
            faulty = len(receiver.bodies)
            for number, _ in enumerate(clients, 1):
                said += agent.run(
                    [client], arguments.model, f"fixed-{number}", agent.unchanged, agent.OWN_TOOLS
                )
        except openai.APIError as error:
            print(f"The model at {url} failed: {error}", file=sys.stderr)
            return 2

    show_calls(receiver.spans(), "old-result-trimmed")
    if search(b"".join(receiver.bodies), said):
        return 1
    lines = receiver.json_lines().splitlines(keepends=True)
    before.write_text("".join(lines[:faulty]), encoding="utf-8")
    after.write_text("".join(lines[faulty:]), encoding="utf-8")
    status = max(
        show_report("With the faults", before, "--what-if", "tool_results=500"),
        show_report("Without them", after, "--baseline", str(before)),
    )
    print(f"\nThe pages are before.html and after.html, in {arguments.out.resolve()}")
    return status


def show_report(title: str, spans: Path, *options: str) -> int:
    command = ["report", str(spans), *options, "--html", str(spans.with_suffix(".html"))]
    print(f"\n# {title}\n$ otel-capture {' '.join(command)}\n", flush=True)
    return report(command)


def start_tracing(receiver_url: str) -> TracerProvider:
    provider = TracerProvider(resource=Resource.create({"service.name": "bike-shop"}))
    provider.add_span_processor(BatchSpanProcessor(http.OTLPSpanExporter(f"{receiver_url}/v1/traces")))
    if endpoint := os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT"):
        print(f"Spans go to {endpoint}; what follows is from a copy of them.")
        exporters = grpc if os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" else http
        provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    otel_capture.install(provider, key=secrets.token_hex())  # a key for this run, so that no file is left
    return provider


def show_calls(spans: list[dict[str, Any]], run: str) -> None:
    calls = [s for s in spans if s.get("gen_ai.conversation.id") == run and "otel_capture.status" in s]
    numbers = {call["span_id"]: str(number) for number, call in enumerate(calls, 1)}
    table = Table("Call", "Parent", *COLUMNS, box=SIMPLE_HEAD, padding=0)
    for call in calls:
        cells = {name: str(call.get(key, "")) for name, key in COLUMNS.items()}
        cells["Digest"] = cells["Digest"][:8]
        cells["Lineage"] = cells["Lineage"] or call["otel_capture.lineage.status"]
        parent = numbers.get(call.get("otel_capture.lineage.parent_span_id"), "")
        table.add_row(numbers[call["span_id"]], parent, *cells.values())
    print(f"# What the backend gets for the conversation {run}")
    Console().print(table)
    if not any(COLUMNS["Lineage"] in call for call in calls):
        print("Nothing was rewritten: this model used too few tools for an old result to be trimmed.\n")
    for span_id, number in numbers.items():
        if diff := otel_capture.explain_rewrite(run, span_id):  # only while the ring is on
            print(f"Call {number}: {diff}\n")


def search(received: bytes, messages: agent.Messages) -> int:
    """Look for every run of three words of the conversations, and say how many were found."""
    texts = [m.get("content") or "" for m in messages]
    texts += [call["function"]["arguments"] for m in messages for call in m.get("tool_calls", ())]
    # Without the characters that JSON would escape, a phrase reads the same wherever it is quoted.
    pieces = [piece.split() for text in texts for piece in text.replace("\n", '"').split('"')]
    phrases = {" ".join(words[n : n + 3]) for words in pieces for n in range(len(words) - 2)}
    found = sum(phrase.encode() in received for phrase in phrases)
    print(
        f"Searched {len(received):,} bytes received for {len(phrases)} phrases that were said: {found} found."
    )
    return found


if __name__ == "__main__":
    sys.exit(main())
