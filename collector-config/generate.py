"""Writes counts-only.yaml from the package's allow-list: python collector-config/generate.py"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from string import Template

from otel_capture import attributes
from otel_capture.privacy import allowlist, libraries, names

TARGET = Path(__file__).with_name("counts-only.yaml")

# Objects of numbers: every string in the text is an identifier before a colon.
JSON_OF_NUMBERS = rf'^\{{(?:[{{}},\s\d.eE+-]|"{names.IDENTIFIER}"\s*:)*\}}$'
# More keys that the operator keeps. The default matches nothing.
OPERATORS_KEYS = "^(?:${env:COLLECTOR_KEEP_PATTERN:-a^})$"
NUMBER = "IsInt(value) or IsDouble(value) or IsBool(value)"

RULES = Template("""\
# The second line of defence: removes GenAI text, also for services that lack the package.
# Written by generate.py from the tables in otel_capture/privacy/. Do not edit.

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
            Any(spanevent.attributes, (key, _) => $is_genai_key)
        statements:
          - set(span.attributes["$mark"], "yes")

      # Events come before their span, which may lose the attributes that make it GenAI.
      - context: spanevent
        conditions: &genai_span
          - &genai_scope >-
            IsMatch(Concat([scope.name, ""], "."), $genai_scope)
          - >-
            IsMatch(span.name, $genai_name)
          - >-
            Any(span.attributes, (key, _) => $is_genai_key)
        statements:
          - set(spanevent.name, "event") where not IsMatch(spanevent.name, $identifier)
          - >-
            set(spanevent.attributes, Filter(spanevent.attributes, (key, value) =>
            $stays))

      - context: span
        conditions: *genai_span
        statements:
          - set(span.status.message, "")
          # OTTL cannot reach a link's attributes. Unless the package has filtered them, the links go.
          - set(span.links, nil) where span.attributes["$filtered"] == nil
          # A URL goes, but its host stays.
          - $hosts
          - set(span.cache["dimensions"], ["$dimensions"])
          - >-
            set(span.cache["dimensions"], span.attributes["$dimensions"])
            where IsList(span.attributes["$dimensions"])
          - >-
            set(span.attributes, Filter(span.attributes, (key, value) =>
            $stays
            or $is_dimension))
          # A name that is none, or that holds content, becomes the span's operation or kind.
          - set(span.cache["operation"], ToLowerCase(span.kind.string))
          - $operations
          - set(span.cache["rest"], TrimPrefix(span.name, Concat([span.cache["operation"], ""], " ")))
          - >-
            set(span.name, span.cache["operation"]) where
            $loses_name

    metric_statements:
      # The package's own metrics have the dimensions as labels.
      - context: datapoint
        conditions:
          - *genai_scope
          - >-
            IsMatch(metric.name, $genai_key)
        statements:
          - >-
            set(datapoint.attributes, Filter(datapoint.attributes, (key, value) =>
            $stays
            or (scope.name == "otel_capture" and $is_label)))

    log_statements:
      - context: log
        conditions:
          - *genai_scope
          - >-
            IsMatch(log.event_name, $genai_key)
          - >-
            IsMatch(log.attributes["event.name"], $genai_key)
          - >-
            Any(log.attributes, (key, _) => $is_genai_key)
        statements:
          - set(log.body, "") where log.body != nil
          - >-
            set(log.event_name, "event")
            where log.event_name != "" and not IsMatch(log.event_name, $identifier)
          - >-
            set(log.attributes, Filter(log.attributes, (key, value) =>
            $stays))
""")


def render() -> str:
    genai_key = starts_with(libraries.GENAI_KEY_PREFIXES)
    context_key = starts_with(libraries.CONTEXT_KEY_PREFIXES)
    return RULES.substitute(
        genai_key=genai_key,
        is_genai_key=f"IsMatch(key, {genai_key}) and not IsMatch(key, {context_key})",
        genai_name=starts_with(libraries.GENAI_NAME_PREFIXES),
        genai_scope=starts_with(libraries.GENAI_SCOPE_PREFIXES),
        mark="gen_ai.has_events",
        identifier=literal(f"^{names.IDENTIFIER}$"),
        filtered=attributes.COUNT_REMOVED_FIELDS,
        stays="\n            or ".join(reasons_to_stay()),
        dimensions=attributes.DIMENSIONS,
        is_dimension=is_dimension(),
        is_label=is_label(),
        hosts="\n          - ".join(map(keep_host, allowlist.URL_KEYS)),
        operations="\n          - ".join(operations()),
        loses_name="\n            or ".join(reasons_to_lose_a_name()),
    )


def reasons_to_stay() -> list[str]:
    name = f"IsString(value) and {is_name('value')}"
    list_of_tools = f"key == {literal(attributes.TOOLS_DEFINITIONS)} and Len(value) <= {names.MAX_TOOLS}"
    list_of_names = (
        f"IsList(value) and (Len(value) <= {names.MAX_NAMES} or ({list_of_tools})) "
        f"and All(value, (_, each) => IsString(each) and {is_name('each')})"
    )
    kept_key = f"IsMatch(key, {one_of(allowlist.KEPT_STRING_KEYS | attributes.ALL)})"
    content_key = f"IsMatch(key, {starts_with(allowlist.CONTENT_KEY_PREFIXES)})"
    json_key = f"IsMatch(key, {one_of(allowlist.JSON_NUMBER_KEYS)})"
    return [
        f"(({NUMBER}) and not {content_key} and {is_name('key')})",
        f"({kept_key} and (({name}) or ({list_of_names}) or {NUMBER}))",
        f"({json_key} and IsString(value) and IsMatch(value, {literal(JSON_OF_NUMBERS)}))",
        f"IsMatch(key, {literal(OPERATORS_KEYS)})",
    ]


def is_dimension() -> str:
    """The package lists a call's dimensions on its span. `dimensions` is a copy of that list."""
    return f'(ContainsValue(span.cache["dimensions"], key) and {is_label()})'


def is_label() -> str:
    return f"((IsString(value) and {is_name('value')}) or {NUMBER})"


def keep_host(url_key: str) -> str:
    host, url = (f'span.attributes["{key}"]' for key in (allowlist.HOST_KEY, url_key))
    pattern = literal(allowlist.HOST_IN_URL)
    found = f'TrimSuffix(TrimPrefix(ExtractPatterns({url}, {pattern})["host"], "["), "]")'
    return f"set({host}, {found}) where {host} == nil and IsString({url}) and IsMatch({url}, {pattern})"


def operations() -> list[str]:
    """The last to be set counts."""
    values = [f'span.attributes["{key}"]' for key in reversed(allowlist.OPERATION_KEYS)]
    return [f'set(span.cache["operation"], {v}) where IsString({v}) and {v} != ""' for v in values]


def reasons_to_lose_a_name() -> list[str]:
    rest = 'span.cache["rest"]'
    return [
        f"not ({is_name('span.name')} or {is_name(rest)})",
        *(
            f"(IsMatch(scope.name, {starts_with([scope])}) and IsMatch(span.name, {literal(pattern)}))"
            for scope, pattern in allowlist.CONTENT_IN_NAME.items()
        ),
    ]


def is_name(text: str) -> str:
    """The Collector's patterns repeat at most 1,000 times, so a word's length is a test of its own."""
    line_breaks = "".join(rf"\x{{{ord(character):x}}}" for character in names.LINE_BREAKS)
    phrase = literal(f"^[^{line_breaks}]{{0,{names.MAX_PHRASE}}}$")
    return f'(IsMatch({text}, {phrase}) or (Len({text}) <= {names.MAX_WORD} and IsMatch({text}, "^[!-~]*$")))'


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
