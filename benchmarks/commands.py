"""Time each command on a small and a large file: python -m benchmarks.commands [FILE ...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.report_scale import measure, write_spans

SPANS = (100, 100_000)
WHAT_IF = ["--what-if=model=claude-haiku-4-5", "--what-if=lifetime=1h", "--what-if=tool_results=500"]


def time_commands(spans: str, folder: Path) -> None:
    commands = {
        "report": ["report", spans],
        "--details": ["report", spans, "--details"],
        "--json": ["report", spans, "--json"],
        "--html": ["report", spans, "--html", str(folder / "report.html")],
        "--by": ["report", spans, "--by", "service"],
        "--what-if": ["report", spans, *WHAT_IF],
        "--baseline": ["report", spans, "--baseline", spans],
        "rollouts": ["rollouts", spans],
        "audit": ["audit", spans],
    }
    for label, arguments in commands.items():
        measure(f"{label:10}", arguments, folder / "output")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure("explain", ["explain", "expired"], folder / "output")
        files = [Path(name).resolve() for name in sys.argv[1:]]
        for count in () if files else SPANS:
            files.append(folder / f"{count}.jsonl")
            write_spans(files[-1], count)
        for file in files:
            print(f"\n{file.name}", flush=True)
            time_commands(str(file), folder)


if __name__ == "__main__":
    main()
