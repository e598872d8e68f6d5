"""What a dialect is written with: the ``Dialect`` record that its module fills in, and helpers.

The first helpers read a body's fields. The rest turn content blocks into parts.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from urllib.parse import unquote_to_bytes

from ...errors import ShapeError
from ..items import TOOL, Hint, Item, Media, Opaque, Part, Reply, Request, Text, ToolCall, ToolResult
from ..items.json_text import canonical_arguments, canonical_json
from ..items.values import Fields, as_fields, as_text, optional_fields, tidy, unwrap

Result = TypeVar("Result", covariant=True)

# What a block becomes: parts, or a whole item if the block is a tool result.
Pieces = Sequence[Part | Item]
# A reader returns None if the block has the right name but another dialect's shape.
BlockReader = Callable[[Fields], Pieces | None]
EntryReader = Callable[[Fields], Item | None]
ContentReader = Callable[[Any], list[Part | Item]]

_MODALITIES = ("image", "audio", "video")
# The blocks that a tool may give back, with their fields.
_PAYLOAD_BLOCKS = {
    "text": {"text", "content"},
    "input_text": {"text"},
    "output_text": {"text"},
    "image": {"source"},
    "image_url": {"image_url"},
    "input_image": {"image_url", "file_id", "detail"},
    "input_audio": {"audio_url", "file_id", "format"},
    "document": {"source", "title", "context"},
    "input_file": {"file_data", "file_id", "file_url", "filename", "detail"},
    "blob": {"content", "mime_type", "modality"},
    "uri": {"uri", "mime_type", "modality"},
    "search_result": {"content", "source", "title"},
    "tool_reference": {"tool_name"},
}
_BLOCK_METADATA = {"type", "annotations", "citations", "cache_control", "prompt_cache_breakpoint"}


@dataclass(frozen=True, slots=True)
class Nesting(Generic[Result]):
    """Wraps the reader of a value that contains blocks, such as a tool result.

    The inner blocks may be of any dialect, so ``bind`` passes ``read_content`` as the first argument.
    """

    read: Callable[[ContentReader, Fields], Result]


@dataclass(frozen=True, slots=True)
class Dialect:
    """How to read one API's format. Each function returns ``None`` for a value in another format."""

    provider: str = ""  # the usual `gen_ai.provider.name`
    operation: str = "chat"
    # Other providers' requests can have the same shape, so only the reply shows who the provider is.
    reads_other_requests: bool = False
    # Readers of blocks, by the block's `type`; or, for blocks without one, by a field such as `toolUse`.
    blocks_by_type: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    blocks_by_field: Mapping[str, BlockReader | Nesting[Pieces | None]] = field(default_factory=dict)
    # Readers of the entries that are not messages, by `type`, such as `function_call`.
    entries: Mapping[str, EntryReader | Nesting[Item | None]] = field(default_factory=dict)
    tool: Callable[[Fields], list[Fields] | None] = lambda definition: None
    request: Callable[[Fields], Request | None] = lambda body: None
    reply: Callable[[Fields], Reply | None] = lambda body: None
    # Maps a body's fields to our names for render options. A nested mapping reads a nested field:
    # `{"text": {"format": "response_format"}}` takes that option from `body["text"]["format"]`.
    options: Mapping[str, str | Mapping[str, str]] = field(default_factory=dict)
    not_options: tuple[str, ...] = ()  # fields that are options only in another dialect, such as `prompt`


def function_tool(definition: Fields, schema_key: str) -> Fields:
    """A function's definition in the form that all dialects share."""
    tool = {key: value for key, value in definition.items() if key not in ("type", schema_key)}
    return {**tool, "parameters": definition.get(schema_key)}


def dig(value: Any, *path: str) -> Any:
    """Follow ``path`` through nested objects. Return ``None`` if a field on the way is missing."""
    for key in path:
        value = optional_fields(value).get(key)
    return unwrap(value)


def total(*counts: int | None) -> int | None:
    """Add up the counts. Return ``None`` if the first is unknown; a later unknown one counts as 0."""
    return None if counts[0] is None else sum(count or 0 for count in counts)


def known_total(*counts: int | None) -> int | None:
    """Add up counts of which a server leaves out those that are 0. Return ``None`` if all are unknown."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def is_unfinished(fields: Fields, reason_key: str) -> bool:
    """Whether the finish reason is present but ``None``, as in a stream that has not ended."""
    return reason_key in fields and fields[reason_key] is None


def flatten(pieces: list[Part | Item]) -> list[Part]:
    """Return the pieces as parts, replacing each item with its own parts."""
    if Item not in map(type, pieces):
        return pieces  # type: ignore[return-value]
    parts: list[Part] = []
    for piece in pieces:
        if type(piece) is Item:
            parts += piece.parts
        else:
            parts.append(piece)  # type: ignore[arg-type]
    return parts


def text_block(block: Fields) -> Pieces | None:
    return None if block.get("text") is None else [Text(as_text(block["text"]))]


def opaque(block: Any) -> list[Part]:
    fields = tidy(block)
    return [Opaque(canonical_json(fields))] if fields else []


def hint(**fields: Any) -> list[Part]:
    said = {name: value for name, value in tidy(fields).items() if value != "auto"}
    return [Hint(canonical_json(said))] if said else []


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    if type(call_id) is not str or type(name) is not str:
        call_id, name = _call_id(call_id), as_text(name)
    return ToolCall(call_id, name, canonical_arguments(arguments), arguments)


def tool_result(call_id: Any, payload: list[Part], is_error: bool = False) -> Item:
    return Item(
        TOOL, [ToolResult(call_id if type(call_id) is str else _call_id(call_id), is_error), *payload]
    )


def _call_id(value: Any) -> str:
    return str(value) if type(value) is int else as_text(value)


def read_payload(read_content: ContentReader, payload: Any) -> list[Part]:
    """What a tool gave back: text, content blocks, or any other JSON."""
    if type(payload) is str:
        return [Text(payload)]
    payload = unwrap(payload)
    if payload is None:
        return []
    if type(payload) is list and any(map(_is_block, payload)) and all(map(_has_type, payload)):
        return flatten(read_content(payload))
    return [data(payload)]


def _has_type(value: Any) -> bool:
    fields = unwrap(value)
    return type(fields) is dict and isinstance(fields.get("type"), str)


def _is_block(value: Any) -> bool:
    """Whether ``value`` is surely a block, and not a record that happens to have a ``type``."""
    if not _has_type(value):
        return False
    fields = as_fields(value)
    present = {key for key, inner in fields.items() if inner is not None} - _BLOCK_METADATA
    return bool(present) and present <= _PAYLOAD_BLOCKS.get(fields["type"], set())


def data(payload: Any) -> Text:
    """Return a tool's payload as text: a string unchanged, and anything else as canonical JSON."""
    return Text(as_text(payload)) if isinstance(payload, str) else Text(canonical_json(payload), payload)


def modality_of(mime_type: Any) -> str:
    major = as_text(mime_type).partition("/")[0].lower()
    return major if major in _MODALITIES else "document"


def inline_media(modality: str, mime_type: Any, content: Any) -> Media:
    """Build media from bytes or base64. Only an image keeps its MIME type: dialects differ on the others."""
    content = unwrap(content)
    if type(content) not in (str, bytes):
        raise ShapeError.expected("bytes or base64", content)
    if modality == "image" and mime_type:
        modality = as_text(mime_type).lower().replace("image/jpg", "image/jpeg")
    return Media(modality, True, content)


def linked_media(modality: str, location: Any) -> Media:
    """Media given as a URL or a file id."""
    url = as_text(location)
    if url.startswith("data:") and (comma := url.find(",", 0, 256)) > 0:
        header, content = url[5:comma], url[comma + 1 :]
        mime_type = header.partition(";")[0]
        if mime_type:
            modality = modality_of(mime_type)
        if header.endswith(";base64"):
            return inline_media(modality, mime_type, content)
        return inline_media(modality, mime_type, unquote_to_bytes(content.encode(errors="surrogatepass")))
    return Media(modality, False, url)


def file_media(file: Fields) -> list[Part]:
    """A file as both OpenAI dialects give it."""
    content = as_text(file.get("file_data"))
    if content and not content.startswith("data:"):
        media = inline_media("document", None, content)
    else:
        media = linked_media("document", content or file.get("file_id") or file.get("file_url"))
    return [media, *hint(name=file.get("filename"), detail=file.get("detail"))]
