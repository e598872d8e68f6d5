"""One form for every dialect: a conversation is a list of items, and an item is a list of parts.

Nothing changes these once they are built. They are not frozen only because that triples the cost of
building one, and there are several for each message.
"""

from dataclasses import dataclass, field
from typing import Any

from .caching import CacheOptions, CacheReceipt

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
UNKNOWN = "unknown"  # the role of a top-level item that no dialect defines


@dataclass(slots=True)
class Text:
    text: str
    source: Any = None  # the structured payload, where this is its canonical JSON


@dataclass(slots=True)
class Reasoning:
    text: str
    sealed: bool = False  # a signature, or encrypted


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # canonical
    source: Any  # the arguments as they were sent


@dataclass(slots=True)
class ToolResult:
    """The head of a result. The parts that follow it are its payload."""

    call_id: str
    is_error: bool = False


@dataclass(slots=True)
class Media:
    type: str
    inline: bool
    content: str | bytes  # inline: the bytes or their base64; otherwise a URL or a file id


@dataclass(slots=True)
class Opaque:
    json: str


@dataclass(slots=True)
class Hint:
    """Counts for replay only, as few dialects can say it: an image's detail, a file's name."""

    json: str


Part = Text | Reasoning | ToolCall | ToolResult | Media | Opaque | Hint


@dataclass(slots=True)
class Item:
    role: str
    parts: list[Part]
    name: str = ""


def append_item(items: list[Item], item: Item) -> None:
    """Add ``item``; consecutive entries of one model are one turn."""
    if item.role == ASSISTANT and items and items[-1].role == ASSISTANT and items[-1].name == item.name:
        items[-1].parts.extend(item.parts)
    else:
        items.append(item)


def split_open_turn(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """The items that are closed, and the model turns at their end, which the next entry may continue."""
    closed = len(items)
    while closed and items[closed - 1].role == ASSISTANT:
        closed -= 1
    return items[:closed], items[closed:]


def split_thought(text: str) -> tuple[str, str]:
    """A leading ``<think>`` block, if there is one, and the rest."""
    if "<" in text and text.lstrip().startswith("<think>"):
        thought, end, rest = text.partition("</think>")
        if end:
            return thought + end, rest
    return "", text


@dataclass(slots=True)
class Request:
    """A request taken apart. ``messages``, ``instructions`` and ``tools`` may be ``JsonText``."""

    messages: Any
    instructions: Any = None  # those given outside the list
    tools: Any = None  # None: not recorded
    options: dict[str, Any] = field(default_factory=dict)  # the other render options
    model: str = ""
    previous_response_id: str = ""
    server_conversation: str = ""  # a conversation whose history the provider keeps
    host: str = ""  # the provider, where it serves another maker's dialect
    caching: CacheOptions | None = None


@dataclass(slots=True)
class Reply:
    """A reply taken apart. Each choice is the list of entries that it adds to the conversation.

    Choices past the last finish reason repeat earlier ones, in another form in which they may come back.
    """

    choices: list[list[Any]]  # none if the reply did not finish
    id: str = ""
    model: str = ""
    finish_reasons: tuple[str, ...] = ()
    input_tokens: int | None = None  # cached tokens included
    output_tokens: int | None = None  # reasoning included
    reasoning_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    caching: CacheReceipt | None = None
