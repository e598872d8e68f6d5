"""The only other implementation: NeMo Gym's fingerprints, loaded alone from its wheel."""

import os
import subprocess
import sys
import types
import zipfile
from pathlib import Path

VERSION = "0.7.0"


def load() -> types.ModuleType:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "otel-capture" / "peer"
    pattern = f"nemo_gym-{VERSION}-*.whl"
    if not any(cache.glob(pattern)):
        # The wheel asks for a newer Python than this one file needs.
        options = ["--no-deps", "--python-version", "3.13.99", "--only-binary=:all:", "--dest", str(cache)]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "-q", f"nemo-gym=={VERSION}", *options], check=True
        )
    module = types.ModuleType("peer")
    with zipfile.ZipFile(next(cache.glob(pattern))) as wheel:
        exec(wheel.read("nemo_gym/token_id_capture/fingerprint.py"), module.__dict__)
    return module
