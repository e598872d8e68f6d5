"""Run a scenario in a process of its own, between the stand-in and the receiver."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from examples.loopback import serve
from tests.matrix.receiver import Receiver
from tests.matrix.setups.setup import Setup
from tests.matrix.stand_in import Exchange, StandIn

ROOT = Path(__file__).parents[2]
KEY = "one key for the scenarios and for the digests that they are compared with"

# A scenario inherits none of the developer's keys, settings or files, and no library may call home.
SETTINGS = {
    "OTEL_CAPTURE_KEY": KEY,
    "ANTHROPIC_API_KEY": "test",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "GOOGLE_API_KEY": "test",
    "OPENAI_API_KEY": "test",
    "AGNO_TELEMETRY": "false",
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


def run(setup: Setup, programs: Path, plays: Sequence[str], settings: Mapping[str, str]) -> Run:
    stand_in, backend = StandIn(setup.script), Receiver()
    with (
        serve(stand_in.answer) as stand_in_url,
        serve(backend.answer) as backend_url,
        tempfile.TemporaryDirectory() as home,
    ):
        stderr = Path(home, "stderr")
        stderr.touch()
        places = {"HOME": home, "MATRIX_STAND_IN": stand_in_url, "OTEL_EXPORTER_OTLP_ENDPOINT": backend_url}
        job = {
            "launcher": setup.launcher and str(programs / setup.launcher),
            "module": f"tests.matrix.scenarios.{setup.scenario}",
            "plays": plays,
            "settings": {**places, **settings},
            "stderr": str(stderr),
        }
        forker = _forker(programs, threading.get_ident())
        print(json.dumps(job), file=forker.stdin, flush=True)
        status, complaints = forker.stdout.readline(), stderr.read_text()
    assert status == "0\n", complaints
    return Run(stand_in.exchanges, backend, complaints)


@cache
def _forker(programs: Path, thread: int) -> subprocess.Popen[str]:
    """One for each environment and thread. It ends when this process does."""
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **SETTINGS}
    command = [programs / "python", "-m", "tests.matrix.forker"]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
