"""An agent with prompts of a real size, in any dialect. A test says what the provider read and wrote."""

import random

from tests.conversations import DIALECTS, GENAI, model, system, user
from tests.tracing import Pipeline, clock

CLAUDE, GPT, GEMINI = "claude-sonnet-4-5", "gpt-4o", "gemini-2.5-flash"
# A dialect and a model. `genai` is the conventions' attributes, as an instrumentation writes them.
MARKED = [("anthropic", CLAUDE), ("bedrock", f"us.anthropic.{CLAUDE}-v1:0"), ("chat", f"anthropic/{CLAUDE}")]
MARKED += [("genai", CLAUDE)]
OPENAI = [("chat", GPT), ("responses", GPT), ("genai", GPT)]
EVERY = [*MARKED, *OPENAI, ("gemini", GEMINI)]
_WORDS = "shelf bolt order count the of parcel north spare check late wheel price and note when".split()  # noqa: SIM905

_USAGE = {
    "chat": lambda n, read, written: {
        "prompt_tokens": n,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
    },
    "responses": lambda n, read, written: {
        "input_tokens": n,
        "input_tokens_details": {"cached_tokens": read},
    },
    "anthropic": lambda n, read, written: {
        "input_tokens": n - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    },
    "bedrock": lambda n, read, written: {
        "inputTokens": n - read - written,
        "cacheReadInputTokens": read,
        "cacheWriteInputTokens": written,
    },
    "gemini": lambda n, read, written: {"promptTokenCount": n, "cachedContentTokenCount": read or None},
}


def prose(tokens, seed):
    rng = random.Random(seed)
    text = ". ".join(" ".join(rng.choices(_WORDS, k=rng.randint(5, 20))) for _ in range(tokens // 8 + 1))
    return text[: 4 * tokens]


RULES = prose(6000, "rules")


def tokens_of(says):
    return sum(4 + len(say.text + str(say.payload or "") + str(say.calls or "")) // 4 for say in says)


class Agent:
    def __init__(self, dialect="chat", model=GPT, pipeline=None, name="a", instructions=RULES, tools=()):
        self.dialect, self.model, self.name, self.tools = dialect, model, name, tools
        self.pipeline = pipeline or Pipeline()
        self.history = [system(instructions), user(f"Take stock for {name}.")]
        self.now, self.sent = 0, 0  # the tokens of the last request

    def other(self, name, **differences):
        """Another conversation, in the same process."""
        fields = {"dialect": self.dialect, "model": self.model, "tools": self.tools} | differences
        other = Agent(pipeline=self.pipeline, name=name, **fields)
        other.now = self.now
        return other

    def call(self, read=None, written=None, *, after=5, seconds=1, says=None, answer=None, **extras):
        """By default the provider reads all of the last request, and writes the rest.

        ``request``, ``reply`` and ``usage`` are more fields of each, or a function that edits it.
        """
        says, self.now = says or self.history, self.now + after
        tokens = tokens_of(says) + len(str(self.tools)) // 4
        read = min(self.sent, tokens) if read is None else read
        written = tokens - read if written is None else written
        said = answer[0] if answer else model(f"Next is shelf {len(self.history)} of {self.name}.")
        with clock(self.now, seconds):
            row = self._send(says, said, (tokens, read, written), **extras)
        self.history = [*self.history, *(answer or [said, user(prose(2000, f"{self.name}{self.now}"))])]
        self.sent = tokens
        return row

    def fail(self):
        request = DIALECTS[self.dialect].request(self.history, self.tools)
        return self.pipeline.call(request, None, self.name, self.model)

    def _send(self, says, said, figures, request=None, reply=None, usage=None, attributes=None, scope="app"):
        if self.dialect == "genai":
            names = ("input_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
            fields = {f"gen_ai.usage.{name}": n for name, n in zip(names, figures, strict=True)}
            fields |= {"gen_ai.request.model": self.model, "gen_ai.conversation.id": self.name}
            fields = _edited(GENAI.attributes(says, said, self.tools) | fields, attributes)
            return self.pipeline.span({k: v for k, v in fields.items() if v is not None}, scope)
        dialect, key = DIALECTS[self.dialect], "usageMetadata" if self.dialect == "gemini" else "usage"
        body = dialect.reply(said) | {key: _edited(_USAGE[self.dialect](*figures), usage)}
        request = _edited(dialect.request(says, self.tools), request)
        return self.pipeline.call(request, _edited(body, reply), self.name, self.model, attributes)


def _edited(fields, edit):
    if callable(edit):
        edit(fields)
        return fields
    return fields | (edit or {})


def verdict(row):
    return row.get("cache.cause") or row["cache.status"]
