"""Digest the *render options*: the model, the tools and other settings that change the prompt's tokens."""

from dataclasses import dataclass
from typing import Any

from ..dialects import read_tools
from ..items.canonical import canonical_json
from ..items.values import Fields, tidy
from . import layout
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


@dataclass(frozen=True, slots=True)
class Render:
    """The digests, sizes and marks of one request's render options."""

    digest: bytes
    tools_digest: bytes
    tool_count: int
    tool_chars: int  # without tools that set `defer_loading`, as those are not in the prompt
    # Marks that never leave the process, to tell which part changed.
    model: int
    tool_set: int  # ignores the order of the tools
    prompt_tools: bytes  # `text_marks.outline` of the tools that are in the prompt
    options: tuple[tuple[str, int], ...]  # (name, mark of the value), sorted by name
    serialization: int  # the order of keys in the schemas


def digest_render(model: str, tool_definitions: Any, options: Fields) -> Render:
    tools, options = read_tools(tool_definitions), tidy(options)
    texts = [canonical_json(tool) for tool in tools]
    tools_digest = layout.digest_text(layout.TOOLS, f"[{','.join(texts)}]")
    in_prompt = [text for tool, text in zip(tools, texts, strict=True) if not tool.get("defer_loading")]
    chosen = {name: value for name, value in options.items() if value not in _DEFAULTS.get(name, ())}
    schemas = [tool.get("parameters") for tool in tools], chosen.get("response_format")
    return Render(
        layout.digest_text(layout.RENDER, canonical_json([model, tools_digest.hex(), options])),
        tools_digest,
        tool_count=len(tools),
        tool_chars=sum(map(len, in_prompt)),
        model=hash(model),
        tool_set=hash(tuple(sorted(texts))),
        prompt_tools=outline(in_prompt),
        options=tuple([(name, hash(canonical_json(chosen[name]))) for name in sorted(chosen)]),
        serialization=hash(canonical_json(list(schemas), sort_keys=False)),
    )
