"""llama.cpp's server on loopback with a small model, both fetched once into the user's cache."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_RELEASE = "9222"
CONVERTER_NEEDS = ("gguf==0.19.0", "huggingface_hub>=1")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "otel-capture"
START_SECONDS = 120


class SetupError(Exception):
    """The server or the model could not be had."""


@contextmanager
def serve(template: str | None = None, threads: int = 1) -> Iterator[str]:
    """Run the server, with the model's own chat template unless one is given, and yield its base URL."""
    command = [_program(), "--model", _weights(), "--alias", MODEL, "--jinja", "--ctx-size", "8192"]
    # One slot and no store of older prompts: the cache holds the previous call and nothing else.
    command += ["--parallel", "1", "--cache-ram", "0", "--threads", str(threads)]
    if template:
        command += ["--chat-template", template]
    port = _free_port()
    command += ["--host", "127.0.0.1", "--port", str(port), "--offline"]
    with TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SetupError(
                        f"llama-server did not start:\n{log.read()[-2000:].decode(errors='replace')}"
                    )
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _program() -> Path:
    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise SetupError(
                "Put llama.cpp's llama-server on PATH, or micromamba to install it from conda-forge."
            )
        package = f"llama.cpp={LLAMA_RELEASE}=cpu*"
        _run("micromamba", "create", "-qy", "-p", folder / "env", "-c", "conda-forge", package)

    if found := shutil.which("llama-server"):
        return Path(found)
    return _cached(f"llama.cpp-{LLAMA_RELEASE}", install) / "env/bin/llama-server"


def _weights() -> Path:
    def convert(folder: Path) -> None:
        with TemporaryDirectory(dir=folder) as environment:
            python = Path(environment, "bin/python")
            _run(sys.executable, "-m", "venv", environment)
            _run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *CONVERTER_NEEDS)
            # -I keeps the other benchmarks' module names off the converter's path.
            _run(python, "-I", Path(__file__).with_name("real_cache_gguf.py"), MODEL, folder / "model.gguf")

    return _cached(MODEL.split("/")[1], convert) / "model.gguf"


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The cache folder `name`, filled anew unless an earlier attempt got to its end."""
    folder = CACHE / name
    if not (folder / ".ready").exists():
        print(f"Setting up {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        (folder / ".ready").touch()
    return folder


def _run(*command: str | Path) -> None:
    if subprocess.run(command, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}).returncode:
        raise SetupError(f"This failed: {' '.join(map(str, command))}")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _is_healthy(port: int) -> bool:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
