"""Define what is hashed: how an item becomes bytes, and how digests are chained. See HASH-FORMAT.md.

Each kind of digest hashes its own *domain* string first, so that two kinds never have the same value.
Any change to what this module computes needs a new ``FINGERPRINT_VERSION``.
"""

import hmac
from collections.abc import Iterable
from functools import cache, lru_cache
from hashlib import sha256

from ..items import ASSISTANT, Hint, Item, Media, Opaque, Part, Reasoning, Text, ToolCall, ToolResult
from ..items.json_text import canonical_base64

FINGERPRINT_VERSION = 1


def _domain(name: str) -> bytes:
    return f"otel-capture/{FINGERPRINT_VERSION}/{name}\0".encode()


CONVERSATION = _domain("conversation")
ASSISTANT_TURNS = _domain("assistant")
SOURCE = _domain("source")
EMPTY_TOOL_CONTENT = _domain("empty-tool-content")
INSTRUCTIONS = _domain("instructions")
TOOLS = _domain("tools")
RENDER = _domain("render")
OPTIONS = _domain("options")
SESSION = _domain("session")
_MEDIA = _domain("media")
_KEY_ID = _domain("key-id")
_ITEM = _domain("item").decode()


@cache
def start(domain: bytes) -> bytes:
    """Return the digest of a chain that has no items yet."""
    return sha256(domain).digest()


def link(domain: bytes, before: bytes, item: bytes) -> bytes:
    """Return the digest of the chain ``before`` with one more item's digest added."""
    return sha256(domain + before + item).digest()


def chain(domain: bytes, items: Iterable[bytes], before: bytes | None = None) -> bytes:
    digest = before or start(domain)
    for item in items:
        digest = link(domain, digest, item)
    return digest


def digest_text(domain: bytes, text: str) -> bytes:
    digest = sha256(domain)
    digest.update(text.encode("utf-8", "surrogatepass"))
    return digest.digest()


def digest_item(item: Item, fields: list[str]) -> bytes:
    """Hash the role and name of ``item`` with ``fields``, which are its parts after ``encode``."""
    role, name = item.role, item.name
    text = f"{_ITEM}r{len(role)}:{role}n{len(name)}:{name}{''.join(fields)}"
    return sha256(text.encode("utf-8", "surrogatepass")).digest()


def encode(part: Part) -> str:
    """Write a part as fields of the form tag, length in code points, colon, value: ``T5:hello``."""
    if isinstance(part, Text):
        return f"T{len(part.text)}:{part.text}"
    if isinstance(part, ToolCall):
        return (
            f"C{len(part.id)}:{part.id}f{len(part.name)}:{part.name}a{len(part.arguments)}:{part.arguments}"
        )
    if isinstance(part, ToolResult):
        return f"R{len(part.call_id)}:{part.call_id}e1:{'1' if part.is_error else '0'}"
    if isinstance(part, Reasoning):
        return f"{'S' if part.sealed else 'K'}{len(part.text)}:{part.text}"
    if isinstance(part, Media):
        content = canonical_base64(part.content) if part.inline else str(part.content)
        digest = digest_text(_MEDIA, content).hex()
        return f"M{len(part.type)}:{part.type}{'b' if part.inline else 'u'}64:{digest}"
    return f"{'O' if type(part) is Opaque else 'H'}{len(part.json)}:{part.json}"


def forgive(item: Item) -> list[Part]:
    """Return the parts that a fingerprint covers, without what agents often change when they resend.

    Reasoning, hints and empty texts are dropped. A model's text also loses the white space at its ends, and
    its first text loses a leading think block: ``"<think>Hm.</think> Yes. "`` becomes ``"Yes."``. A part that
    needs no change is returned as the same object.
    """
    parts: list[Part] = []
    is_model = may_think = item.role == ASSISTANT
    for part in item.parts:
        if type(part) is Text:
            if is_model:
                text = part.text.strip(_WHITE_SPACE)
                if may_think and text:
                    may_think = False
                    if text[0] == "<":
                        text = split_thought(text)[1].lstrip(_WHITE_SPACE)
                if len(text) != len(part.text):
                    part = Text(text)
            if part.text:
                parts.append(part)
        elif type(part) is not Reasoning and type(part) is not Hint:
            parts.append(part)
    return parts


# Spelled out, as what `str.strip` removes by default follows the interpreter's Unicode tables.
_WHITE_SPACE = (
    " \t\n\v\f\r\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)


def split_thought(text: str) -> tuple[str, str]:
    """Split a text into its leading ``<think>`` block, or ``""`` if it has none, and the rest."""
    if "<" in text and text.lstrip().startswith("<think>"):
        thought, end, rest = text.partition("</think>")
        if end:
            return thought + end, rest
    return "", text


def publish(digest: bytes, key: bytes | None) -> str:
    """Return a digest as the hex string that users see. With a key, return its HMAC instead."""
    if key is None:
        return digest.hex()
    keyed = _empty_hmac(key).copy()
    keyed.update(digest)
    return keyed.hexdigest()


@lru_cache(maxsize=8)
def _empty_hmac(key: bytes) -> hmac.HMAC:
    return hmac.new(key, digestmod="sha256")


def key_id(key: bytes) -> str:
    return publish(_KEY_ID, key)[:8]
