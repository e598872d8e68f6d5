"""Finds each program of the stack, or builds or installs it once in the user's cache.

`python -m tests.stack.programs` does the slow builds ahead of the tests.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

CONFIG = Path(__file__).parents[2] / "collector-config"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "otel-capture"

COLLECTOR_RELEASE = "v0.165.0"
JAEGER_RELEASE = "v1.75.0"
# Phoenix fails on import beside a newer SDK or an older opentelemetry-instrumentation, and declares neither.
PHOENIX = ("arize-phoenix==20.26.1", "opentelemetry-sdk<1.46", "opentelemetry-instrumentation>=0.61b0")


def collector() -> Path:
    manifest = CONFIG / "builder.yaml"

    def build(folder: Path) -> None:
        builder = f"go.opentelemetry.io/collector/cmd/builder@{COLLECTOR_RELEASE}"
        _run("go", "run", builder, "--config", manifest, cwd=folder)

    name = f"collector-{_digest(manifest.read_text())}"
    return _on_path("otelcol-contrib") or _cached(name, build) / "otelcol/otelcol"


def jaeger() -> Path:
    def build(folder: Path) -> None:
        # `go install` refuses a module that has replace directives, so depend on it from an empty one.
        package = "github.com/jaegertracing/jaeger/cmd/jaeger"
        with TemporaryDirectory() as module:
            _run("go", "mod", "init", "build", cwd=module)
            _run("go", "get", "-tool", f"{package}@{JAEGER_RELEASE}", cwd=module)
            _run("go", "build", "-ldflags=-s -w", "-o", folder / "jaeger", package, cwd=module)

    return _cached(f"jaeger-{JAEGER_RELEASE}", build) / "jaeger"


def phoenix() -> Path:
    """Phoenix needs an older SDK, so it gets an environment of its own."""

    def install(folder: Path) -> None:
        uv = (sys.executable, "-m", "uv")
        _run(*uv, "venv", "--python", sys.executable, folder)
        _run(*uv, "pip", "install", "--python", folder / "bin/python", *PHOENIX)

    return _cached(f"phoenix-{_digest(' '.join(PHOENIX))}", install) / "bin/phoenix"


def prometheus() -> Path:
    return _from_prometheus_package("prometheus")


def promtool() -> Path:
    return _from_prometheus_package("promtool")


def compose() -> list[str | Path]:
    """`docker compose`, or the same program on its own. Checking a file needs no engine."""

    def install(folder: Path) -> None:
        _run("micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", "docker-compose")

    if _on_path("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode:
        return ["docker", "compose"]
    return [_cached("compose", install) / "env/bin/docker-compose"]


def _from_prometheus_package(program: str) -> Path:
    def unpack(folder: Path) -> None:
        # Installing would also start a service. Debian 13 has promtool in a package of its own.
        if os.geteuid() == 0:
            _run("apt-get", "update", "-qq")
        _run("apt-get", "download", "^(prometheus|promtool)$", cwd=folder)
        for package in folder.glob("*.deb"):
            _run("dpkg", "--extract", package, folder)

    return _on_path(program) or _cached("prometheus", unpack) / "usr/bin" / program


def _digest(recipe: str) -> str:
    """Names a cache folder, so that a changed recipe is built anew."""
    return hashlib.sha256(recipe.encode()).hexdigest()[:12]


def _on_path(program: str) -> Path | None:
    found = shutil.which(program)
    return Path(found) if found else None


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache folder `name`, filled anew unless an earlier attempt got to its end."""
    folder = CACHE / name
    if not (folder / ".ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        (folder / ".ready").touch()
    return folder


def _run(*command: str | Path, cwd: str | Path | None = None) -> None:
    if not shutil.which(command[0]):
        raise RuntimeError(f"The stack tests need {command[0]} on PATH; see collector-config/README.md.")
    subprocess.run(command, cwd=cwd, check=True)


if __name__ == "__main__":
    print(collector(), jaeger(), phoenix(), sep="\n")
