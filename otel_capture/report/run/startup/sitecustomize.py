"""`otel-capture run` puts this folder on PYTHONPATH, so each Python under the command imports this first.

That may be any Python, with or without otel-capture, and it must start all the same.
"""

import os
import sys


def _run_the_hidden_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != folder]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _start() -> None:
    try:
        import otel_capture
        from otel_capture.report.run.inside import start

        start(otel_capture.install)
    except Exception as error:
        # As notes.py would write it, which may be what cannot be imported.
        try:
            with open(os.environ["OTEL_CAPTURE_RUN_NOTES"], "ab") as notes:
                notes.write(os.fsencode(f"unable\t{sys.executable}\t{error!r}\n"))
        except (KeyError, OSError):
            pass


try:
    _run_the_hidden_sitecustomize()
finally:
    _start()
