"""The virtual environments for libraries whose pins clash with ours or with each other's.

`requirements/NAME.in` says what one is for, and `NAME.txt` pins all of it. To move the pins, delete the
`.txt` file and run `python -m tests.matrix.environments NAME`.
"""

import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.matrix.running import ROOT

_REQUIREMENTS = Path(__file__).parent / "requirements"
_PROJECT = ROOT / "pyproject.toml"


@cache
def programs(name: str | None) -> Path:
    """Return the directory of an environment's programs, after building it if it is out of date."""
    if name is None:
        return Path(sys.executable).parent
    home, pins = ROOT / ".envs" / f"matrix-{name}", _REQUIREMENTS / f"{name}.txt"
    stamp, wanted = home / "built-from", pins.read_text() + _PROJECT.read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        _uv("venv", "--allow-existing", "--python", sys.executable, home)
        _uv("pip", "sync", "--python", home, pins)
        # This keeps the pins, and adds any dependency that the project has gained since.
        _uv("pip", "install", "--python", home, "--editable", ROOT)
        stamp.write_text(wanted)
    return home / "bin"


def _uv(*arguments: str | Path) -> None:
    subprocess.run([programs(None) / "uv", "--quiet", *arguments], check=True)


if __name__ == "__main__":
    for source in (_REQUIREMENTS / f"{name}.in" for name in sys.argv[1:]):
        options = "--universal", "--python-version=3.11", "--no-annotate", "--no-header"
        options += ("--excludes", str(_REQUIREMENTS / "excluded"))
        _uv("pip", "compile", *options, _PROJECT, source, "--output-file", source.with_suffix(".txt"))
