"""The files that are checked by their own tools rather than run."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.stack import programs
from tests.stack.programs import CONFIG
from tests.stack.servers import LAMBDAS

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def services() -> dict[str, dict]:
    command = [*programs.compose(), "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=CONFIG))["services"]


@pytest.mark.parametrize("arguments", ["test rules alerts.test.yaml", "check config prometheus.yaml"])
def test_promtool_passes(arguments: str) -> None:
    subprocess.run([programs.promtool(), *arguments.split()], cwd=CONFIG / "prometheus", check=True)


def test_compose_mounts_files_that_exist_and_publishes_only_on_loopback(services: dict[str, dict]) -> None:
    assert set(services) == {"collector", "jaeger", "prometheus", "grafana"}
    assert {port["host_ip"] for each in services.values() for port in each["ports"]} == {"127.0.0.1"}
    mounted = [volume["source"] for each in services.values() for volume in each.get("volumes", ())]
    assert [source for source in mounted if not Path(source).exists()] == []


def test_the_collector_accepts_its_compose_command(services: dict[str, dict]) -> None:
    service = services["collector"]
    arguments = service["command"]
    for volume in service["volumes"]:
        arguments = [argument.replace(volume["target"], volume["source"]) for argument in arguments]
    subprocess.run([programs.collector(), "validate", *arguments], env=service["environment"], check=True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([LAMBDAS, "--config=collector.yaml"], "transform/counts_only"),
        (["--config=collector.yaml", "--config=counts-only.yaml"], "enableLambda"),
    ],
)
def test_the_collector_refuses_a_setup_that_would_not_remove_text(
    arguments: list[str], complaint: str
) -> None:
    result = subprocess.run(
        [programs.collector(), "validate", *arguments], cwd=CONFIG, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert complaint in result.stderr
