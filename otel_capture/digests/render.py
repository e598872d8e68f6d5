"""What shapes the rendered prompt besides the messages: the model, the tools and the other options."""

from dataclasses import dataclass
from typing import Any

from ..dialects import read_tools
from ..items.canonical import canonical_json
from ..items.values import Fields, tidy
from . import layout


@dataclass(frozen=True, slots=True)
class Render:
    digest: bytes
    tools_digest: bytes
    tool_count: int
    tool_chars: int
    # Marks that never leave the process, to tell which part changed.
    model: int
    tool_set: int  # whatever their order
    options: int
    serialization: int  # the order of keys in the schemas


def digest_render(model: str, tool_definitions: Any, options: Fields) -> Render:
    tools, options = read_tools(tool_definitions), tidy(options)
    texts = [canonical_json(tool) for tool in tools]
    tools_digest = layout.digest_text(layout.TOOLS, f"[{','.join(texts)}]")
    schemas = [tool.get("parameters") for tool in tools], options.get("response_format")
    return Render(
        layout.digest_text(layout.RENDER, canonical_json([model, tools_digest.hex(), options])),
        tools_digest,
        tool_count=len(tools),
        tool_chars=sum(map(len, texts)),
        model=hash(model),
        tool_set=hash(tuple(sorted(texts))),
        options=hash(canonical_json(options)),
        serialization=hash(canonical_json(list(schemas), sort_keys=False)),
    )
