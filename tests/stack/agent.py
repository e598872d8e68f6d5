"""A service with the package, in a process of its own, that makes the model calls it is handed."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opentelemetry import trace

import otel_capture
from tests.stack.crafted import Json
from tests.stack.programs import CONFIG
from tests.stack.servers import Collector


@contextmanager
def running(collector: Collector, service: str) -> Iterator[Callable[[Json], str]]:
    """Yield a function that makes one call and returns its span id. All is exported when the block ends."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {
        "OTEL_SERVICE_NAME": service,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{collector.grpc_address}",
        "OTEL_CAPTURE_KEY": "one key for the whole fleet",
    }
    command = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, cwd=CONFIG.parent, **pipes) as process:

        def make(call: Json) -> str:
            print(json.dumps(call), file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield make
    assert process.returncode == 0


def main() -> None:
    otel_capture.install()
    for line in sys.stdin:
        made = json.loads(line)
        with otel_capture.model_call(made["request"], conversation_id=made["conversation_id"]) as call:
            call.set_response(made["response"])
            print(trace.format_span_id(trace.get_current_span().get_span_context().span_id), flush=True)


if __name__ == "__main__":
    main()
