"""Starts each server on free loopback ports, for the length of a `with` block."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.stack import programs
from tests.stack.programs import CONFIG

T = TypeVar("T")

LAMBDAS = "--feature-gates=ottl.functions.enableLambda"
PATIENCE_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Collector:
    otlp_url: str
    grpc_address: str
    metrics_address: str
    telemetry_address: str


@dataclass(frozen=True, slots=True)
class Backend:
    otlp_url: str
    api_url: str


@contextmanager
def collector(folder: Path, *overlays: str | Path, **variables: str) -> Iterator[Collector]:
    """The shipped configuration, changed only by `overlays` and its own environment variables."""
    grpc, http, metrics, telemetry = _free_addresses(4)
    configs = [f"--config={CONFIG / name}" for name in ("collector.yaml", "counts-only.yaml", *overlays)]
    environment = {
        "COLLECTOR_GRPC_ADDRESS": grpc,
        "COLLECTOR_HTTP_ADDRESS": http,
        "COLLECTOR_METRICS_ADDRESS": metrics,
        "COLLECTOR_TELEMETRY_PORT": _port(telemetry),
        **variables,
    }
    with _running([programs.collector(), LAMBDAS, *configs], folder, environment, lambda: _accepts(http)):
        yield Collector(f"http://{http}", grpc, metrics, telemetry)


@contextmanager
def jaeger(folder: Path) -> Iterator[Backend]:
    otlp, api, grpc = _free_addresses(3)
    command = [programs.jaeger(), f"--config={Path(__file__).with_name('jaeger.yaml')}"]
    environment = {"OTLP_ADDRESS": otlp, "API_ADDRESS": api, "GRPC_ADDRESS": grpc}
    with _running(command, folder, environment, lambda: _accepts(otlp)):
        yield Backend(f"http://{otlp}", f"http://{api}/api")


@contextmanager
def prometheus(folder: Path, source: Collector, periods: dict[str, str] | None = None) -> Iterator[str]:
    """The shipped configuration and rules, with the Collector's addresses and one-second intervals.

    `periods` replaces those that the rules name, such as `1h`.
    """
    (address,) = _free_addresses(1)
    rules = (CONFIG / "prometheus/alerts.yaml").read_text()
    rules = re.sub(r"\b\d+[mhd]\b", lambda period: (periods or {}).get(period[0], period[0]), rules)
    (folder / "alerts.yaml").write_text(rules)
    config = (CONFIG / "prometheus/prometheus.yaml").read_text()
    for shipped, here in {
        "collector:8889": source.metrics_address,
        "collector:8888": source.telemetry_address,
        "15s": "1s",
    }.items():
        config = config.replace(shipped, here)
    (folder / "prometheus.yml").write_text(config)
    command = [programs.prometheus(), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    url = f"http://{address}/api/v1"
    with _running([*command, f"--web.listen-address={address}"], folder, {}, lambda: get(f"{url}/labels")):
        yield url


@contextmanager
def phoenix(folder: Path) -> Iterator[Backend]:
    http, grpc = _free_addresses(2)
    environment = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": _port(http),
        "PHOENIX_GRPC_PORT": _port(grpc),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ENABLE_MCP_SERVER": "false",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    }
    url = f"http://{http}"
    with _running([programs.phoenix(), "serve"], folder, environment, lambda: get(f"{url}/v1/projects")):
        yield Backend(url, url)


def get(url: str, **parameters: str) -> Any:
    with urlopen(f"{url}?{urlencode(parameters)}", timeout=PATIENCE_SECONDS) as response:
        return json.load(response)


def eventually(look: Callable[[], T], good: Callable[[T], object] = bool) -> T:
    """The first good answer. If none comes, the last one, for the caller's assertion to show."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if good(answer := look()):
                return answer
        except OSError:
            pass
        time.sleep(0.2)
    return look()


@contextmanager
def _running(
    command: Sequence[str | Path], folder: Path, environment: dict[str, str], ready: Callable[[], object]
) -> Iterator[None]:
    # Only PATH and HOME are inherited: a developer's own settings must not send test spans elsewhere.
    inherited = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=inherited | environment, stdout=output, stderr=output
        )
    try:
        eventually(lambda: process.poll() is not None or ready())
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
        yield
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _free_addresses(count: int) -> list[str]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    for listener in listeners:
        listener.close()
    return addresses


def _port(address: str) -> str:
    return address.rpartition(":")[2]


def _accepts(address: str) -> bool:
    with socket.create_connection(("127.0.0.1", int(_port(address)))):
        return True
