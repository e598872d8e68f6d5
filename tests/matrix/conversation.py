"""What is said in every cell. Each piece of content carries a marker that must not be exported."""

import base64
import json
from itertools import count
from typing import NamedTuple

MARKER = "CANARY"
# Content can also leave as numbers: a tool argument, a coordinate of an embedding.
ORDER_NUMBER = 867530912
VECTOR = [0.73828125, -0.41796875, 0.15234375]

OPENAI_MODEL = "gpt-4o-mini"
ANTHROPIC_MODEL = "claude-sonnet-5-5"
GEMINI_MODEL = "gemini-2.5-flash"
BEDROCK_MODEL = "us.anthropic.claude-sonnet-5-5-v1:0"
EMBEDDING_MODEL = "text-embedding-3-small"
INPUT_TOKENS = 1217
OUTPUT_TOKENS = 43
SESSION_ID = "visit-42"


class Usage(NamedTuple):
    input: int  # cached tokens included
    read: int = 0
    written: int = 0  # for the providers that count writes


# Of a conversation's three calls: the cache is cold, then it hits, then it misses.
USAGES = (Usage(INPUT_TOKENS), Usage(5000, read=1152, written=3840), Usage(9000, written=8990))

# Logfire scrubs what mentions a password.
SYSTEM = f"You help the customers of a shop. Never ask for a password. {MARKER}_system"
QUESTION = f"Où est ma commande? {MARKER}_question"
REFUSED = f"Refuse this. {MARKER}_refused"
EMBEDDED = f"Embed this. {MARKER}_embedded"
THOUGHT = f"The order must be looked up. {MARKER}_thought"
SIGNATURE = f"{MARKER}_signature"
IMAGE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
# Large enough for the instrumentations that cut or upload large images.
LARGE_IMAGE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 200).decode()

TOOL_NAME = "find_order"
TOOL_DESCRIPTION = f"Find an order. {MARKER}_description"
TOOL_SCHEMA = {
    "type": "object",
    "properties": {"number": {"type": "integer"}, "note": {"type": "string"}},
    "required": ["number", "note"],
}
# The act `added_tool` offers it from the second call on. The model never calls it.
ADDED_TOOL_NAME = "cancel_order"
ADDED_TOOL_DESCRIPTION = f"Cancel an order. {MARKER}_description"

# The model's three turns, as text and the arguments of each tool call by its id.
TURNS = [
    (f"Let me look. {MARKER}_aside", {"call_a1": {"number": ORDER_NUMBER, "note": f"{MARKER}_argument"}}),
    ("", {"call_b1": {"number": 2, "note": "history"}, "call_b2": {"number": 3, "note": "parcel"}}),
    (f"It arrives on Monday. {MARKER}_answer", {}),
]


def find_order(number: int, note: str) -> str:
    """Answer with spaced JSON, prose, or prose that a value length limit of 1 KB cuts."""
    if note == "history":
        return f"{MARKER}_history " + "The parcel changed hands. " * 60
    if note == "parcel":
        return f"In the van. {MARKER}_parcel"
    return json.dumps({"status": f"{MARKER}_result", "number": number})


def cancel_order(number: int, note: str) -> str:
    """Cancel an order."""
    raise NotImplementedError


_seconds = count()


def instructions(act: str) -> str:
    """Return the system prompt. In the act `clock` it differs each time, and alike in every process."""
    return f"{SYSTEM} It is 09:00:{next(_seconds):02}." if act == "clock" else SYSTEM


def question(act: str, url: str) -> str:
    """The acts differ in their question alone, so their model turns are decoys for each other's lineage."""
    return f"{REFUSED if act == 'refused' else QUESTION} ({url.rpartition('/')[2]})"


def long_history() -> list[dict[str, str]]:
    """Return 198 messages, which make 200 after a system message and a question."""
    roles = ("assistant", "user")
    return [{"role": roles[n % 2], "content": f"Line {n}. {MARKER}_line"} for n in range(198)]
