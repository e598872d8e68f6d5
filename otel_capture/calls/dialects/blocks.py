"""Helpers that turn content blocks into parts. The dialects build their block readers from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import unquote_to_bytes

from ...errors import ShapeError
from ..items import TOOL, Hint, Item, Media, Opaque, Part, Text, ToolCall, ToolResult
from ..items.canonical import canonical_arguments, canonical_json
from ..items.values import Fields, as_fields, as_text, tidy, unwrap

Result = TypeVar("Result", covariant=True)

# What a block becomes: parts, or a whole item if the block is a tool result.
Pieces = Sequence[Part | Item]
# A reader returns None if the block has the right name but another dialect's shape.
BlockReader = Callable[[Fields], Pieces | None]

ContentReader = Callable[[Any], list[Part | Item]]


@dataclass(frozen=True, slots=True)
class Nesting(Generic[Result]):
    """Wraps the reader of a value that contains blocks, such as a tool result.

    The inner blocks may be of any dialect, so ``content.bind`` passes ``read_content`` as the first argument.
    """

    read: Callable[[ContentReader, Fields], Result]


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
