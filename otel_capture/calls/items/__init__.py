"""The provider-neutral form of a conversation, which ``dialects`` produces and ``digests`` hashes.

- An *entry* is one element of a request's message list, as the provider's API has it.
- An *item* is our form of one message or one tool result: a role and a list of parts.
- A *part* is one piece of an item, such as a text, a tool call or an image.
- A *turn* is an item that the model wrote. Several entries in a row can make one turn.

Read this file first. ``values.py`` reads the client libraries' objects, ``json_text.py`` writes and parses
JSON, and ``caching.py`` has the prompt cache's settings.

Treat a finished item as read-only. The classes are not frozen only because that triples the cost of building
one, and there are several for each message.
"""

from dataclasses import dataclass, field
from typing import Any

from .caching import CacheOptions, CacheReceipt

SYSTEM, USER, ASSISTANT, TOOL = "system", "user", "assistant", "tool"
UNKNOWN = "unknown"  # the role of a top-level item that no dialect defines


@dataclass(slots=True)
class Text:
    text: str
    source: Any = None  # if a tool returned structured data: that data, and `text` is its canonical JSON


@dataclass(slots=True)
class Reasoning:
    text: str
    sealed: bool = False  # `text` is a signature or encrypted content, and not readable


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # canonical
    source: Any  # the arguments as they were sent


@dataclass(slots=True)
class ToolResult:
    """The first part of a tool result. The parts after it are the *payload*: what the tool returned."""

    call_id: str
    is_error: bool = False


@dataclass(slots=True)
class Media:
    type: str
    inline: bool
    content: str | bytes  # inline: the bytes or their base64; otherwise a URL or a file id


@dataclass(slots=True)
class Opaque:
    """A block or an entry that we do not interpret, kept as canonical JSON."""

    json: str
    refers_to: str = ""  # if it stands for an entry that the server stores: that entry's id


@dataclass(slots=True)
class Hint:
    """A detail that few dialects have, such as a file's name. Replay covers it; fingerprints do not."""

    json: str


Part = Text | Reasoning | ToolCall | ToolResult | Media | Opaque | Hint


@dataclass(slots=True)
class Item:
    role: str
    parts: list[Part]
    name: str = ""


@dataclass(slots=True)
class Request:
    """A request taken apart. ``messages``, ``instructions`` and ``tools`` may be ``JsonText``."""

    messages: Any
    instructions: Any = None  # a system prompt given outside the message list
    tools: Any = None  # None: not recorded
    options: dict[str, Any] = field(default_factory=dict)  # other settings that change the prompt
    model: str = ""
    previous_response_id: str = ""
    server_conversation: str = ""  # a conversation whose history the provider keeps
    continues_thread: bool = False  # the server keeps the first request's instructions and tools too
    stores_tools: bool = False  # the tools came as entries, so a server that keeps the history keeps them
    host: str = ""  # the provider, if it differs from the dialect's: Bedrock, for a Claude body sent there
    caching: CacheOptions | None = None
    is_completion: bool = False  # it has one prompt, and no messages
    prompt_ids: object = None  # that prompt, if it is token ids
    # For the settings that a span shows, such as the temperature. It may lack most of the messages.
    body: dict[str, Any] | None = field(default=None, compare=False, repr=False)


@dataclass(slots=True)
class Reply:
    """A reply taken apart. Each choice is the list of entries that it adds to the conversation.

    There may be more choices than finish reasons. The extra ones repeat earlier choices in another form that
    the next request may send, such as a Gemini stream with its chunks not joined.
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
    prompt_ids: object = None  # token ids, as the server gave them
    sampled_ids: tuple[object, ...] = ()  # the same for each choice
    item_ids: tuple[str, ...] = ()  # the ids by which a later request may refer to the reply's entries
    billed_usd: float | None = None  # what the reply says that the call cost
    body: dict[str, Any] | None = field(default=None, compare=False, repr=False)
