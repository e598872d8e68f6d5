"""Writes the package's keys into collector.yaml and lineage.sql: python collector-config/generate_keys.py

It replaces the lines between each file's two marks, and leaves the rest alone.
"""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from otel_capture.calls import facts

FOLDER = Path(__file__).parent
MARKED = re.compile(r"^( *)((?:#|--) From here[^\n]*\n).*?(?=^ *(?:#|--) To here)", re.MULTILINE | re.DOTALL)


def ottl() -> Iterator[str]:
    for name, keys, absent in (
        ("model", facts.MODEL, "unknown"),
        ("input_tokens", facts.INPUT_TOKENS, -1),
        ("cache_read_tokens", facts.CACHE_READ_TOKENS, 0),
        ("cache_write_tokens", facts.CACHE_WRITE_TOKENS, 0),
        ("output_tokens", facts.OUTPUT_TOKENS, 0),
        ("reasoning_tokens", facts.REASONING_TOKENS, 0),
    ):
        yield "- >-"
        yield f'  set(span.attributes["{name}"], Coalesce(['
        yield from (f'  span.attributes["{key}"],' for key in keys)
        yield f"  {json.dumps(absent)}]))"
    scopes = "|".join(map(re.escape, facts.INPUT_WITHOUT_CACHE))
    yield "- >-"
    yield '  set(span.attributes["input_without_cache"],'
    yield f"  IsMatch(scope.name, {json.dumps(f'^(?:{scopes})')}))"


def sql() -> Iterator[str]:
    for name, combine, read, keys in (
        ("stated_model", "coalesce", "text_of", facts.MODEL),
        ("stated_conversation", "coalesce", "text_of", facts.CONVERSATION),
        ("stated_input", "coalesce", "count_of", facts.INPUT_TOKENS),
        ("stated_output", "coalesce", "count_of", facts.OUTPUT_TOKENS),
        ("cache_read", "coalesce", "count_of", facts.CACHE_READ_TOKENS),
        ("cache_written", "coalesce", "count_of", facts.CACHE_WRITE_TOKENS),
        ("scope_leaves_out_cache", "greatest", "in_scope", facts.INPUT_WITHOUT_CACHE),
    ):
        terms = ", ".join(f"{read}('{key}')" for key in keys)
        yield from textwrap.wrap(f"{combine}({terms}) AS {name},", 116, subsequent_indent="    ")


TARGETS = {FOLDER / "collector.yaml": ottl, FOLDER / "lineage.sql": sql}


def render(path: Path) -> str:
    def fill(marked: re.Match[str]) -> str:
        indent, mark = marked.groups()
        return indent + mark + "".join(f"{indent}{line}\n" for line in TARGETS[path]())

    text, count = MARKED.subn(fill, path.read_text())
    if count != 1:
        raise SystemExit(f"{path.name} must have one pair of marks, and has {count}")
    return text


if __name__ == "__main__":
    for target in TARGETS:
        target.write_text(render(target))
