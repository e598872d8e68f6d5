"""`python -m tests.matrix.show SETUP [RUN [ACT...]]` prints what the provider and the backend got.

RUN is `bare`, `captured` (the default), `limited`, `stranger` or a variant.
"""

import json
import sys
from dataclasses import asdict

from tests.matrix import runs


def main(name: str, kind: str = runs.CAPTURED, *acts: str) -> None:
    run = runs.make(name, kind, *acts)
    for play, exchanges in run.exchanges.items():
        for exchange in exchanges:
            print(json.dumps({"play": play, **asdict(exchange)}))
    for record in (*sorted(run.backend.spans, key=lambda span: span.end), *run.backend.logs):
        print(json.dumps(asdict(record), default=repr))
    print(run.stderr, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
