"""Run a scenario in a process of its own, between the stand-in and the receiver."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from examples.loopback import serve
from tests.matrix.receiver import Receiver
from tests.matrix.stand_in import Exchange, StandIn
from tests.matrix.stand_in.script import Script

ROOT = Path(__file__).parents[2]

# A scenario inherits none of the developer's keys, settings or files, and no library may call home.
_SETTINGS = {
    "ANTHROPIC_API_KEY": "test",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GOOGLE_API_KEY": "test",
    "OPENAI_API_KEY": "test",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "TRACELOOP_TELEMETRY": "false",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_METRICS_EXPORTER": "none",
}


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """What the provider and the backend got from one process, and what the process complained of."""

    exchanges: Mapping[str, list[Exchange]]
    backend: Receiver
    stderr: str


def run(command: Sequence[str], settings: Mapping[str, str], script: Script) -> Run:
    stand_in, backend = StandIn(script), Receiver()
    with (
        serve(stand_in.answer) as stand_in_url,
        serve(backend.answer) as backend_url,
        tempfile.TemporaryDirectory() as home,
    ):
        urls = {"MATRIX_STAND_IN": stand_in_url, "OTEL_EXPORTER_OTLP_ENDPOINT": backend_url}
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "PYTHONPATH": str(ROOT),
            **_SETTINGS,
            **urls,
            **settings,
        }
        process = subprocess.run(
            command,
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert process.returncode == 0, process.stderr
    return Run(stand_in.exchanges, backend, process.stderr)
