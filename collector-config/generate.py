"""Writes counts-only.yaml from the package's allow-list: python collector-config/generate.py"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from string import Template

from otel_capture import attributes
from otel_capture.redaction import allowlist, libraries

TARGET = Path(__file__).with_name("counts-only.yaml")

# An identifier, and so no sentence.
NAME = r"[\w.:/-]{1,128}"
# Objects of numbers: every string in the text is a name before a colon.
JSON_OF_NUMBERS = rf'^\{{(?:[{{}},\s\d.eE+-]|"{NAME}"\s*:)*\}}$'
# More keys that the operator keeps. The default matches nothing.
OPERATORS_KEYS = "^(?:${env:COLLECTOR_KEEP_PATTERN:-a^})$"

RULES = Template("""\
# The second line of defence: removes GenAI text, also for services that lack the package.
# Written by generate.py from otel_capture/redaction/allowlist.py. Do not edit.

processors:
  transform/counts_only:
    # An error refuses the whole request, so nothing passes unfiltered.
    error_mode: propagate

    trace_statements:
      # A GenAI event makes its span GenAI. The mark is a string, so the last group removes it.
      - context: spanevent
        conditions:
          - >-
            IsMatch(spanevent.name, $genai_key)
          - >-
            Any(spanevent.attributes, (key, _) => IsMatch(key, $genai_key))
        statements:
          - set(span.attributes["$mark"], "yes")

      # Events come before their span, which may lose the attributes that make it GenAI.
      - context: spanevent
        conditions: &genai_span
          - &genai_scope >-
            IsMatch(scope.name, $genai_scope)
          - >-
            Any(span.attributes, (key, _) => IsMatch(key, $genai_key))
        statements:
          - set(spanevent.name, "event") where not IsMatch(spanevent.name, $name)
          - >-
            set(spanevent.attributes, Filter(spanevent.attributes, (key, value) =>
            $stays))

      - context: span
        conditions: *genai_span
        statements:
          - set(span.status.message, "")
          # OTTL cannot reach a link's attributes. Unless the package has filtered them, the links go.
          - set(span.links, nil) where span.attributes["$filtered"] == nil
          - >-
            set(span.attributes, Filter(span.attributes, (key, value) =>
            $stays))

    log_statements:
      - context: log
        conditions:
          - *genai_scope
          - >-
            IsMatch(log.event_name, $genai_key)
          - >-
            IsMatch(log.attributes["event.name"], $genai_key)
          - >-
            Any(log.attributes, (key, _) => IsMatch(key, $genai_key))
        statements:
          - set(log.body, "") where log.body != nil
          - set(log.event_name, "event") where log.event_name != "" and not IsMatch(log.event_name, $name)
          - >-
            set(log.attributes, Filter(log.attributes, (key, value) =>
            $stays))
""")


def render() -> str:
    number = "IsInt(value) or IsDouble(value) or IsBool(value)"
    strings = "IsString(value) or (IsList(value) and All(value, (_, each) => IsString(each)))"
    kept_key = f"IsMatch(key, {one_of(allowlist.KEPT_STRING_KEYS | attributes.ALL)})"
    content_key = f"IsMatch(key, {starts_with(allowlist.CONTENT_KEY_PREFIXES)})"
    json_key = f"IsMatch(key, {one_of(allowlist.JSON_NUMBER_KEYS)})"
    stays = [
        f"(({number}) and not {content_key})",
        f"({kept_key} and ({strings} or {number}))",
        f"({json_key} and IsString(value) and IsMatch(value, {literal(JSON_OF_NUMBERS)}))",
        f"IsMatch(key, {literal(OPERATORS_KEYS)})",
    ]
    return RULES.substitute(
        genai_key=starts_with(libraries.GENAI_KEY_PREFIXES),
        genai_scope=starts_with(libraries.GENAI_SCOPE_PREFIXES),
        mark="gen_ai.has_events",
        name=literal(f"^{NAME}$"),
        filtered=attributes.COUNT_REMOVED_FIELDS,
        stays="\n            or ".join(stays),
    )


def starts_with(prefixes: Iterable[str]) -> str:
    return literal(f"^{alternatives(prefixes)}")


def one_of(keys: Iterable[str]) -> str:
    return literal(f"^{alternatives(keys)}$")


def alternatives(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts)))})"


def literal(text: str) -> str:
    """OTTL writes strings as JSON does."""
    return json.dumps(text)


if __name__ == "__main__":
    TARGET.write_text(render())
