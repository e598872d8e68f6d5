"""Conversations in a neutral form, and that form written out in each dialect.

The writers share no code with the package, so they can judge it.
"""

import base64
import json
from dataclasses import dataclass, field

PNG = b"\x89PNG\r\n\x1a\n\xfb\xff\xfe" + bytes(range(200, 240))  # its base64 has both `+` and `/`


@dataclass(frozen=True)
class Say:
    role: str
    text: str = ""
    image: bytes = b""
    reasoning: str = ""
    calls: tuple = ()  # of (id, name, arguments)
    call_id: str = ""
    payload: dict = field(default_factory=dict)


def system(text):
    return Say("system", text)


def user(text, image=b""):
    return Say("user", text, image)


def model(text="", *calls, reasoning=""):
    return Say("assistant", text, reasoning=reasoning, calls=calls)


def result(call_id, payload):
    return Say("tool", call_id=call_id, payload=payload)


def tool(name, **properties):
    return name, {"type": "object", "properties": properties or {"id": {"type": "string"}}}


def _b64(data):
    return base64.b64encode(data).decode()


def _some(*blocks):
    return [block for wanted, block in blocks if wanted]


def _compact(payload):
    return json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _grouped(says, write, key):
    """For the dialects in which results travel together, in a user message."""
    messages, after_result = [], False
    for say in says:
        if say.role == "tool" and after_result:
            messages[-1][key] += write(say)
        else:
            messages.append({"role": "user" if say.role == "tool" else say.role, key: write(say)})
        after_result = say.role == "tool"
    return messages


def _split(says):
    return (says[0].text, says[1:]) if says and says[0].role == "system" else (None, says)


class Chat:
    @staticmethod
    def message(s):
        if s.role == "tool":
            return {"role": "tool", "tool_call_id": s.call_id, "content": _compact(s.payload)}
        message = {"role": s.role, "content": s.text or None}
        if s.image:
            image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_b64(s.image)}"}}
            message["content"] = [{"type": "text", "text": s.text}, image]
        if s.reasoning:
            message["reasoning_content"] = s.reasoning
        if s.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
                for id, name, args in s.calls
            ]
        return message

    def request(self, says, tools=()):
        definitions = [{"type": "function", "function": {"name": n, "parameters": p}} for n, p in tools]
        return {"messages": [self.message(s) for s in says], "tools": definitions}

    def reply(self, say, tokens=1000):
        choices = [{"message": self.message(say), "finish_reason": "stop"}]
        return {"choices": choices, "usage": {"prompt_tokens": tokens}}


class Responses:
    @staticmethod
    def entries(s):
        if s.role == "tool":
            return [{"type": "function_call_output", "call_id": s.call_id, "output": _compact(s.payload)}]
        if s.role != "assistant":
            image = {
                "type": "input_image",
                "image_url": f"data:image/png;base64,{_b64(s.image)}",
                "detail": "auto",
            }
            content = _some((True, {"type": "input_text", "text": s.text}), (s.image, image))
            return [{"role": "developer" if s.role == "system" else "user", "content": content}]
        text = {"type": "output_text", "text": s.text, "annotations": []}
        return _some(
            (
                s.reasoning,
                {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": s.reasoning}]},
            ),
            (
                s.text,
                {"type": "message", "id": "m", "status": "completed", "role": "assistant", "content": [text]},
            ),
        ) + [
            {
                "type": "function_call",
                "id": "fc",
                "call_id": id,
                "name": name,
                "arguments": json.dumps(args, indent=1),
            }
            for id, name, args in s.calls
        ]

    def request(self, says, tools=()):
        instructions, rest = _split(says)
        definitions = [{"type": "function", "name": n, "parameters": p} for n, p in tools]
        entries = [entry for s in rest for entry in self.entries(s)]
        return {"instructions": instructions, "input": entries, "tools": definitions}

    def reply(self, say, tokens=1000):
        return {"status": "completed", "output": self.entries(say), "usage": {"input_tokens": tokens}}


class Anthropic:
    @staticmethod
    def blocks(s):
        if s.role == "tool":
            content = [{"type": "text", "text": _compact(s.payload)}]
            return [{"type": "tool_result", "tool_use_id": s.call_id, "content": content, "is_error": False}]
        source = {"type": "base64", "media_type": "image/png", "data": _b64(s.image)}
        return _some(
            (s.reasoning, {"type": "thinking", "thinking": s.reasoning, "signature": "c2ln"}),
            (s.text, {"type": "text", "text": s.text}),
            (s.image, {"type": "image", "source": source}),
        ) + [{"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in s.calls]

    def request(self, says, tools=()):
        instructions, rest = _split(says)
        definitions = [{"name": n, "input_schema": p} for n, p in tools]
        return {
            "system": instructions,
            "messages": _grouped(rest, self.blocks, "content"),
            "tools": definitions,
        }

    def reply(self, say, tokens=1000):
        return {"content": self.blocks(say), "stop_reason": "end_turn", "usage": {"input_tokens": tokens}}


class Gemini:
    @staticmethod
    def parts(s):
        if s.role == "tool":
            return [{"functionResponse": {"id": s.call_id, "name": "any", "response": s.payload}}]
        data = base64.urlsafe_b64encode(s.image).decode()
        return _some(
            (s.reasoning, {"text": s.reasoning, "thought": True, "thoughtSignature": "c2ln"}),
            (s.text, {"text": s.text}),
            (s.image, {"inline_data": {"mime_type": "image/png", "data": data}}),
        ) + [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in s.calls]

    def request(self, says, tools=()):
        instructions, rest = _split(says)
        contents = _grouped(rest, self.parts, "parts")
        return {
            "systemInstruction": instructions and {"parts": [{"text": instructions}]},
            "contents": [{**c, "role": c["role"].replace("assistant", "model")} for c in contents],
            "tools": [{"functionDeclarations": [{"name": n, "parametersJsonSchema": p} for n, p in tools]}],
        }

    def reply(self, say, tokens=1000):
        candidate = {"content": {"role": "model", "parts": self.parts(say)}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens}}


class Bedrock:
    @staticmethod
    def blocks(s):
        if s.role == "tool":
            return [
                {
                    "toolResult": {
                        "toolUseId": s.call_id,
                        "content": [{"json": s.payload}],
                        "status": "success",
                    }
                }
            ]
        return _some(
            (s.reasoning, {"reasoningContent": {"reasoningText": {"text": s.reasoning}}}),
            (s.text, {"text": s.text}),
            (s.image, {"image": {"format": "png", "source": {"bytes": s.image}}}),
        ) + [{"toolUse": {"toolUseId": id, "name": name, "input": args}} for id, name, args in s.calls]

    def request(self, says, tools=()):
        instructions, rest = _split(says)
        return {
            "system": _some((instructions, {"text": instructions})),
            "messages": _grouped(rest, self.blocks, "content"),
            "toolConfig": {
                "tools": [{"toolSpec": {"name": n, "inputSchema": {"json": p}}} for n, p in tools]
            },
        }

    def reply(self, say, tokens=1000):
        message = {"role": "assistant", "content": self.blocks(say)}
        return {"output": {"message": message}, "stopReason": "end_turn", "usage": {"inputTokens": tokens}}


class GenAI:
    @staticmethod
    def message(s):
        parts = _some(
            (s.role == "tool", {"type": "tool_call_response", "id": s.call_id, "response": s.payload}),
            (s.reasoning, {"type": "reasoning", "content": s.reasoning}),
            (s.text, {"type": "text", "content": s.text}),
            (
                s.image,
                {"type": "blob", "modality": "image", "mime_type": "image/png", "content": _b64(s.image)},
            ),
        ) + [{"type": "tool_call", "id": id, "name": name, "arguments": args} for id, name, args in s.calls]
        return {"role": s.role, "parts": parts}

    def request(self, says, tools=()):
        definitions = [{"type": "function", "name": n, "parameters": p} for n, p in tools]
        return {"messages": [self.message(s) for s in says], "tools": definitions}

    def reply(self, say, tokens=None):
        return [{**self.message(say), "finish_reason": "stop"}]

    def attributes(self, says, reply=None, tools=(), write=json.dumps):
        """As an instrumentation puts them on a span."""
        instructions, rest = _split(says)
        request = self.request(rest, tools)
        content = {
            "gen_ai.input.messages": request["messages"],
            "gen_ai.system_instructions": instructions and [{"type": "text", "content": instructions}],
            "gen_ai.output.messages": reply and self.reply(reply),
            "gen_ai.tool.definitions": request["tools"],
        }
        written = {key: write(value) for key, value in content.items() if value}
        return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", **written}


CHAT, GENAI = Chat(), GenAI()
DIALECTS = {
    "chat": CHAT,
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
    "bedrock": Bedrock(),
    "genai": GENAI,
}

TOOLS = (tool("forecast"), tool("book_table"))
STORY = [
    system("You plan days out. Check the weather first."),
    user("We are visiting the place in this picture on Friday. What should we do?", PNG),
    model(
        "That is Lisbon. Let me look at the weather there and on the coast.",
        ("c1", "forecast", {"day": "Friday", "city": "Lisbon"}),
        ("c2", "forecast", {"day": "Friday", "city": "Cascais"}),
        reasoning="The tower is in Belém.",
    ),
    result("c1", {"sky": "rain", "celsius": 14.5}),
    result("c2", {"sky": "sun", "celsius": 17}),
    model("Lisbon will be wet, but Cascais stays dry. Shall I book lunch by the sea?"),
    user("Yes, for four."),
    model("I will ask the harbour restaurant for a table at one.", ("c3", "book_table", {"seats": 4})),
    result("c3", {"booked": True}),
    model("Your table for four is booked. The train leaves every twenty minutes."),
    user("Thank you!"),
    model("Enjoy the day."),
]

_ALPHABET = 'abcdefghij klmn"\\\n{}é界🙂'


def random_text(rng, shortest=1, longest=30):
    return "x" + "".join(rng.choices(_ALPHABET, k=rng.randint(shortest, longest))) + "y"


def random_json(rng, depth=2):
    leaves = [
        None,
        True,
        rng.randrange(-5, 5),
        2**70 + rng.randrange(9),
        rng.random(),
        1e-9,
        random_text(rng),
    ]
    if depth and rng.random() < 0.5:
        return [random_json(rng, depth - 1) for _ in range(rng.randrange(3))]
    return random_object(rng, depth - 1) if depth and rng.random() < 0.3 else rng.choice(leaves)


def random_object(rng, depth=2):
    return {random_text(rng, 1, 4): random_json(rng, depth) for _ in range(rng.randint(1, 3))}


def random_exchange(rng):
    """A model turn, and what answers it."""
    calls = [
        (f"id{rng.getrandbits(40)}", random_text(rng), random_object(rng)) for _ in range(rng.randrange(3))
    ]
    text = random_text(rng) if not calls or rng.random() < 0.5 else ""
    turn = model(text, *calls, reasoning=random_text(rng) if rng.random() < 0.4 else "")
    return [turn, *([result(id, random_object(rng)) for id, _, _ in calls] or [random_user(rng)])]


def random_user(rng):
    return user(random_text(rng), rng.randbytes(rng.randint(1, 40)) if rng.random() < 0.3 else b"")


def random_conversation(rng, exchanges=None):
    says = [system(random_text(rng))] if rng.random() < 0.7 else []
    says.append(random_user(rng))
    for _ in range(exchanges or rng.randint(1, 4)):
        says += random_exchange(rng)
    return says
