"""What can be known of collector-config/ without its programs. tests/stack runs them."""

import re
import runpy
from pathlib import Path

from otel_capture import attributes
from otel_capture.privacy import allowlist

CONFIG = Path(__file__).parents[1] / "collector-config"


def read(*names: str) -> str:
    return "\n".join((CONFIG / name).read_text() for name in names)


def test_the_second_line_is_in_step_with_the_allow_list() -> None:
    rendered = runpy.run_path(str(CONFIG / "generate.py"))["render"]()
    is_current = read("counts-only.yaml") == rendered
    assert is_current, "counts-only.yaml is stale. Run: .venv/bin/python collector-config/generate.py"


def test_metrics_and_sql_read_only_attributes_that_the_package_writes() -> None:
    text = read("collector.yaml", "lineage.sql")
    names = set(re.findall(r"""["'](otel_capture\.[\w.]+)["']""", text))
    assert attributes.FINGERPRINT_NEXT_HISTORY in names
    assert names <= attributes.ALL


def test_metrics_and_sql_read_only_attributes_that_outlive_the_allow_list() -> None:
    names = set(
        re.findall(r"""["']((?:gen_ai|llm|session)\.[\w.]+)["']""", read("collector.yaml", "lineage.sql"))
    )
    numbers = {name for name in names if "token" in name}
    assert numbers
    assert [name for name in numbers if name.startswith(allowlist.CONTENT_KEY_PREFIXES)] == []
    assert names - numbers <= allowlist.KEPT_STRING_KEYS


def test_every_default_address_is_loopback() -> None:
    text = read("collector.yaml", "clickhouse.yaml", "file.yaml", "logs.yaml")
    defaults = re.findall(r"(?:ADDRESS|ENDPOINT|HOST):-(?:\w+://)?([^:}]*)", text)
    assert set(defaults) == {"127.0.0.1"}


def test_every_version_of_the_collector_is_one_release() -> None:
    modules = re.findall(r"v(0\.\d+\.\d+)", read("builder.yaml"))
    (image,) = re.findall(r"collector-contrib:(\S+)", read("compose.yaml"))
    assert set(modules) == {image}
