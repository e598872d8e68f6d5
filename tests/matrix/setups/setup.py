"""What a set-up is made of. With each API that it covers, a set-up makes one row of the table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch

from tests.matrix.stand_in.script import Script, tool_conversation

Settings = Mapping[str, str]

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

OPENAI_APIS = ("chat", "responses")
CLIENT_APIS = (*OPENAI_APIS, "messages")
# `scenarios/clients.py` says what happens in each act.
AGENT_ACTS = ("plain", "streamed", "clock", "added_tool", "refused")
FRAMEWORK_ACTS = (*AGENT_ACTS, "long")
CLIENT_ACTS = (*FRAMEWORK_ACTS, "rich", "large", "failing", "abandoned", "embedding")
# The acts that only one API has.
_ONLY = {"embedding": "chat", "failing": "messages"}


def options(**arguments: object) -> Settings:
    """Return the settings that a scenario reads as `OPTIONS`."""
    return {"MATRIX_OPTIONS": json.dumps(arguments)}


@dataclass(frozen=True, slots=True)
class Variant:
    """Other settings, under which digests may be missing but never wrong."""

    settings: Settings
    # The statuses that its calls must have, all of them and no other, with spaces between.
    statuses: str
    act: str = "plain"


@dataclass(frozen=True, slots=True)
class Setup:
    title: str
    scenario: str
    environment: str | None = None  # by default, that of the tests
    apis: tuple[str, ...] = CLIENT_APIS
    acts: tuple[str, ...] = CLIENT_ACTS
    settings: Settings = field(default_factory=dict)
    variants: Mapping[str, Variant] = field(default_factory=dict)
    # Settings for the run without otel-capture, which make the library act as it does with it.
    without_us: Settings = field(default_factory=dict)
    launcher: str | None = None
    quick: bool = False
    # What the model says. A framework that writes its own prompts may need its own.
    script: Script = tool_conversation
    # Whether a process is spent on the value length limit.
    limited: bool = True
    # Whether each run of the tool has a span that names it.
    tool_spans: bool = False
    # Globs of the plays of which the library records too little for the stateless join.
    no_join: tuple[str, ...] = ()
    # The plays in which some replies may have lost their text, and so get no digests.
    doubtful_replies: tuple[str, ...] = ()
    # The APIs on which a call's span does not have its tools, so that no change to them is seen.
    no_tools: tuple[str, ...] = ()
    # The plays for which the library exports no span with the reply, or with the error.
    no_span: tuple[str, ...] = ()

    @property
    def calls_a_model(self) -> bool:
        return self.apis != ("mcp",)

    def plays(self, *acts: str) -> list[str]:
        """Return the names, such as `chat.plain`, of these acts on each API that has them."""
        acts = tuple(act for act in acts if act in self.acts) if acts else self.acts
        return [f"{api}.{act}" for api in self.apis for act in acts if _ONLY.get(act, api) == api]

    def joins(self, play: str) -> bool:
        return not any(fnmatch(play, pattern) for pattern in self.no_join)

    def hides_added_tool(self, play: str) -> bool:
        return play in (f"{api}.added_tool" for api in self.no_tools)


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a cell is not `equal`. The tests fail on such a cell without a cause, and on an unused cause."""

    text: str
    # Globs of `SETUP/API/COLUMN/OUTCOME`, with a dash for each space.
    cells: str

    def explains(self, name: str, api: str, column: str, outcome: str) -> bool:
        cell = f"{name}/{api}/{column}/{outcome}".replace(" ", "-")
        return any(fnmatch(cell, pattern) for pattern in self.cells.split())
