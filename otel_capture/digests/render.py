"""What shapes the rendered prompt besides the messages: the model, the tools and the other options."""

from dataclasses import dataclass
from typing import Any

from ..dialects import read_tools
from ..items.canonical import canonical_json
from ..items.values import Fields, tidy
from . import layout
from .text_marks import outline

# An option that is spelled out with its default value, in any dialect's words, is no option.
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
    digest: bytes
    tools_digest: bytes
    tool_count: int
    tool_chars: int  # of those in the prompt, which a deferred tool is not
    # Marks that never leave the process, to tell which part changed.
    model: int
    tool_set: int  # whatever their order
    prompt_tools: bytes  # an outline of those in the prompt
    options: tuple[tuple[str, int], ...]  # by name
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
