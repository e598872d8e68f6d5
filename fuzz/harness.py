"""What the fuzz targets share: their corpus, and mutations that keep JSON valid."""

import copy
import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import atheris

ODD_VALUES = (None, True, 0, -1, 2**64, 2**64 + 1, 1e300, float("nan"), "", "0", "\ud800\x07", [], {}, [[]])


def run(
    name: str, test_one_input: Callable[[bytes], None], seeds: Iterable[bytes], tokens: Iterable[str]
) -> None:
    # libFuzzer ends the process itself, so a temporary folder would never be removed: keep to one place.
    folder = Path(__file__).parent.parent / "build" / "fuzz" / name
    corpus, dictionary = folder / "corpus", folder / "tokens.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in tokens)
    dictionary.write_text("".join(f'"{token}"\n' for token in escaped))
    defaults = [f"-dict={dictionary}", f"-artifact_prefix={folder}/", "-timeout=10"]
    inputs = [] if any(not flag.startswith("-") for flag in sys.argv[1:]) else [str(corpus)]
    atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:], *inputs], test_one_input, custom_mutator=mutate)
    atheris.Fuzz()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Most of the time, change one value and keep the JSON valid, to reach what lies behind the syntax."""
    rng = random.Random(seed)
    try:
        documents = [json.loads(line) for line in data.splitlines()] if rng.random() < 0.7 else []
        if _change_one(documents, rng):
            return "\n".join(json.dumps(each, separators=(",", ":")) for each in documents).encode()[
                :max_size
            ]
    except (ValueError, RecursionError):
        pass
    return bytes(atheris.Mutate(data, max_size))


def _change_one(root: Any, rng: random.Random) -> bool:
    places = list(_places_in(root))
    if not places:
        return False
    (owner, key), (source, source_key) = rng.choice(places), rng.choice(places)
    value = owner[key]
    if isinstance(value, str) and value.startswith(("[", "{")) and rng.random() < 0.8:  # JSON in a string
        inner = [json.loads(value)]
        _change_one(inner, rng)
        owner[key] = json.dumps(inner[0] if inner else None)
    elif rng.random() < 0.15:
        del owner[key]
    else:
        alike = [each[key] for each, each_key in places if each_key == key]
        if isinstance(owner, dict) and isinstance(source_key, str) and rng.random() < 0.2:
            key = source_key
        owner[key] = copy.deepcopy(
            rng.choice([rng.choice(ODD_VALUES), rng.choice(alike), source[source_key]])
        )
    return True


def _places_in(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container within a value, with each of its keys or indexes."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places_in(value[key])
