"""Digest the *render options*: the model, the tools and other settings that change the prompt's tokens."""

import re
from dataclasses import dataclass
from typing import Any

from ..dialects import read_tools
from ..items.json_text import canonical_json
from ..items.values import Fields, tidy
from . import layout
from .item import name_mark
from .text_marks import outline

# Each option's default, as the dialects spell it. `Render.options` omits an option that has its default,
# so adding `tool_choice="auto"` does not count as a change there. `Render.digest` still covers it.
_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "tool_choice": (
        "auto",
        {"type": "auto"},
        {"type": "auto", "disable_parallel_tool_use": False},
        {"auto": {}},
        {"mode": "AUTO"},
        {"function_calling_config": {"mode": "AUTO"}},
        {"functionCallingConfig": {"mode": "AUTO"}},
    ),
    "parallel_tool_calls": (True,),
    "response_format": ({"type": "text"},),
    "response_mime_type": ("text/plain",),
    "verbosity": ("medium",),
    "thinking": ({"type": "disabled"},),
    "reasoning": ({},),
}
_THINKS_BY_DEFAULT = re.compile(r"claude-([a-z]+-([5-9]|\d\d)(?!\d)|mythos)", re.IGNORECASE)
_THINKING_DEFAULTS = _DEFAULTS | {"thinking": ({"type": "adaptive"},)}
_NAME = re.compile(r"[\w.:/-]{1,128}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Render:
    """The digests, sizes and marks of one request's render options."""

    digest: bytes
    tools_digest: bytes
    options_digest: bytes  # of the options alone, without those that have their default
    tool_names: dict[bytes, str]  # by `name_mark`: those that are shaped like a name, and so may be exported
    # Of those, the name and characters of each that is in the prompt, and that the application runs itself.
    tool_sizes: tuple[tuple[str, int], ...]
    tool_count: int
    tool_chars: int  # without tools that set `defer_loading`, as those are not in the prompt
    # Marks that never leave the process, to tell which part changed.
    model: int
    bare_model: int  # without a prefix such as `openai/`
    tool_set: int  # ignores the order of the tools
    prompt_tools: bytes  # `text_marks.outline` of the tools that are in the prompt
    options: tuple[tuple[str, int], ...]  # (name, mark of the value), sorted by name
    serialization: int  # the order of keys in the schemas


def digest_render(model: str, tool_definitions: Any, options: Fields) -> Render:
    tools, options = read_tools(tool_definitions), tidy(options)
    texts = [canonical_json(tool) for tool in tools]
    tools_digest = layout.digest_text(layout.TOOLS, f"[{','.join(texts)}]")
    in_prompt = [text for tool, text in zip(tools, texts, strict=True) if not tool.get("defer_loading")]
    defaults = _THINKING_DEFAULTS if _THINKS_BY_DEFAULT.search(model) else _DEFAULTS
    chosen = {name: value for name, value in options.items() if value not in defaults.get(name, ())}
    named = [(tool, text) for tool, text in zip(tools, texts, strict=True) if _is_name(tool.get("name"))]
    schemas = [tool.get("parameters") for tool in tools], chosen.get("response_format")
    return Render(
        layout.digest_text(layout.RENDER, canonical_json([model, tools_digest.hex(), options])),
        tools_digest,
        options_digest=layout.digest_text(layout.OPTIONS, canonical_json(chosen)),
        tool_names={name_mark(tool["name"]): tool["name"] for tool, _ in named},
        tool_sizes=tuple([(tool["name"], len(text)) for tool, text in named if _shows_its_use(tool)]),
        tool_count=len(tools),
        tool_chars=sum(map(len, in_prompt)),
        model=hash(model),
        bare_model=hash(model.rpartition("/")[2]),
        tool_set=hash(tuple(sorted(texts))),
        prompt_tools=outline(in_prompt),
        options=tuple([(name, hash(canonical_json(chosen[name]))) for name in sorted(chosen)]),
        serialization=hash(canonical_json(list(schemas), sort_keys=False)),
    )


def _is_name(name: object) -> bool:
    return type(name) is str and _NAME.fullmatch(name) is not None


def _shows_its_use(tool: Fields) -> bool:
    """Whether the tool is in the prompt, and a reply calls it by its name, unlike a server's web search."""
    return not tool.get("defer_loading") and tool.get("type") in (None, "function", "custom")
