"""A model server that returns token ids as vLLM, SGLang and NeMo Gym do, and keeps a ledger of them.

Run it as a module. It prints its URL, and serves until its input closes. With the name of a model on Hugging
Face it uses that model's tokenizer and chat template, and otherwise small ones of its own.

The field `stand_in` of a request says what to do. The shapes of the replies follow the source of vLLM 0.36,
SGLang 1.0.1 and NeMo Gym 0.7.
"""

import json
import random
import re
import sys
import uuid
import zlib
from http.server import ThreadingHTTPServer
from pathlib import Path

from examples.loopback import serve

END = "<|im_end|>"
# There are few, so that rollouts of one task often have the very same history.
SENTENCES = (
    "Something in the parser looks wrong, so I will read the tests that cover it before I change a line.",
    "Something must have changed in the last release, because the same input was accepted a week ago.",
    "Something like this happens when the file ends without a newline, and I can check that quickly.",
)
THOUGHT = (
    "The user wants the failing test fixed. I should look at the evidence first, and only then edit. " * 3
)


class SmallTokenizer:
    def __init__(self):
        self._pieces = {}

    def encode(self, text):
        pieces = re.findall(r"<\|\w+\|>| ?\w+|\W", text)
        ids = [zlib.crc32(piece.encode()) % 10**7 for piece in pieces]
        self._pieces.update(zip(ids, pieces, strict=True))
        return ids

    def render(self, messages):
        turns = [f"<|im_start|>{message['role']}\n{message['content']}{END}\n" for message in messages]
        return "".join(turns) + "<|im_start|>assistant\n"


class RealTokenizer:
    def __init__(self, model):
        from huggingface_hub import hf_hub_download
        from jinja2 import Template
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        configuration = json.loads(Path(hf_hub_download(model, "tokenizer_config.json")).read_text())
        self._template = Template(configuration["chat_template"])

    def encode(self, text):
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def render(self, messages):
        return self._template.render(messages=messages, add_generation_prompt=True)


def as_content(message, keeps_reasoning):
    """The template knows only a message's content, so reasoning and tool calls go there, as in Qwen's."""
    content = message.get("content") or ""
    if message.get("reasoning_content"):
        content = f"<think>{message['reasoning_content']}</think>{content}"
    if not keeps_reasoning:
        content = content.rpartition("</think>")[2]
    for call in message.get("tool_calls", ()):
        content += tool_text(json.dumps(json.loads(call["function"]["arguments"])))
    return {"role": message["role"], "content": content}


def tool_text(arguments):
    return f'\n<tool_call>\n{{"name": "read", "arguments": {arguments}}}\n</tool_call>'


class Model:
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.ledger = {}

    def answer(self, path, body):
        if path == "/ledger":
            return as_json(self.ledger)
        request = json.loads(body)
        if path == "/tokenize":
            return as_json(self.tokenizer.encode(request["text"]))
        order = request["stand_in"]
        if order["act"] == "refuse":
            return 503, "application/json", b'{"error": {"message": "overloaded", "type": "server_error"}}'
        prompt = self.prompt(request, order["act"])
        choices = [self.sample(order, number) for number in range(order["n"])]
        response_id = uuid.uuid4().hex
        reply = WRITERS[order["api"]](response_id, prompt, choices)
        if order["act"] == "hang_up":
            return as_events(reply[:2])
        entry = {"id": response_id, "prompt": prompt, "sampled": [ids for _, ids in choices]}
        self.ledger.setdefault(order["rollout"], []).append(entry | {"parent": order["parent"]})
        return as_events(reply, b"data: [DONE]\n\n") if request.get("stream") else as_json(reply)

    def prompt(self, request, act):
        prompt = request.get("prompt") or request.get("input_ids")
        if prompt is None:
            messages = request.get("messages") or request["input"]
            prompt = self.tokenizer.render([as_content(one, act != "drop_thoughts") for one in messages])
        ids = self.tokenizer.encode(prompt) if isinstance(prompt, str) else prompt
        return ids[25:] if act == "cut" else ids

    def sample(self, order, number):
        """Return a message, and the ids that it was parsed from."""
        encode = self.tokenizer.encode
        act = order["act"]
        first = random.Random(f"{order['rollout']} {order['step']}").randrange(len(SENTENCES))
        text = f"{SENTENCES[(first + number) % len(SENTENCES)]} That was step {order['step']}."
        message = {"role": "assistant", "content": text}
        if act == "split":
            return message, encode(text[:4]) + encode(text[4:] + END)
        if act == "stop_string":
            return message, encode(text + "\nObservation:")
        if act in ("think", "think_aloud"):
            text = f"<think>{THOUGHT}</think>{text}"
            message |= {"reasoning_content": THOUGHT} if act == "think" else {"content": text}
        if act in ("call", "call_tightly"):
            arguments = (
                '{"path": "parser.py", "line": 3}' if act == "call" else '{"path":"parser.py","line":3}'
            )
            function = {"name": "read", "arguments": arguments}
            message["tool_calls"] = [{"id": uuid.uuid4().hex, "type": "function", "function": function}]
            text += tool_text(arguments)
        return message, encode(text + END)


def as_json(reply):
    return 200, "application/json", json.dumps(reply, separators=(",", ":")).encode()


def as_events(chunks, end=b""):
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return 200, "text/event-stream", events.encode() + end


def thirds(values):
    size = len(values) // 3 + 1
    return [values[start : start + size] for start in (0, size, 2 * size)]


def pieces(choices):
    """Yield the choices in turn, a third at a time: the index, the text, the ids, and whether it ends."""
    for third in range(3):
        for index, (message, ids) in enumerate(choices):
            yield index, thirds(message["content"])[third], thirds(ids)[third], third == 2


def whole(response_id, prompt, choices, fields_of):
    listed = [
        {"index": index, "finish_reason": "stop", **fields_of(*choice)}
        for index, choice in enumerate(choices)
    ]
    usage = {"prompt_tokens": len(prompt), "completion_tokens": sum(len(ids) for _, ids in choices)}
    return {"id": response_id, "model": "policy", "choices": listed, "usage": usage}


def stream(response_id, choices, fields_of):
    return [
        {
            "id": response_id,
            "model": "policy",
            "choices": [{"index": index, "finish_reason": "stop" if ends else None, **fields_of(text, ids)}],
        }
        for index, text, ids, ends in pieces(choices)
    ]


def no_ids(response_id, prompt, choices):
    return whole(response_id, prompt, choices, lambda message, ids: {"message": message, "token_ids": None})


def vllm_chat(response_id, prompt, choices):
    reply = whole(response_id, prompt, choices, lambda message, ids: {"message": message, "token_ids": ids})
    return reply | {"prompt_token_ids": prompt}


def vllm_chat_stream(response_id, prompt, choices):
    chunks = stream(response_id, choices, lambda text, ids: {"delta": {"content": text}, "token_ids": ids})
    roles = [{"index": index, "delta": {"role": "assistant", "content": ""}} for index in range(len(choices))]
    return [{"id": response_id, "choices": [role], "prompt_token_ids": prompt} for role in roles] + chunks


def completions(response_id, prompt, choices):
    def fields_of(message, ids):
        return {"text": message["content"], "prompt_token_ids": prompt, "token_ids": ids}

    return whole(response_id, prompt, choices, fields_of)


def completions_stream(response_id, prompt, choices):
    chunks = stream(response_id, choices, lambda text, ids: {"text": text, "token_ids": ids})
    for number, chunk in enumerate(chunks):
        chunk["choices"][0]["prompt_token_ids"] = prompt if number < len(choices) else None
    return chunks


def sglang_chat(response_id, prompt, choices):
    def fields_of(message, ids):
        return {"message": message, "prompt_token_ids": prompt, "response_token_ids": ids}

    return whole(response_id, prompt, choices, fields_of)


def sglext(response_id, prompt, choices):
    extension = {"input_ids": prompt, "output_ids": [ids for _, ids in choices]}
    return whole(response_id, prompt, choices, lambda message, ids: {"message": message}) | {
        "sglext": extension
    }


def sglext_stream(response_id, prompt, choices):
    chunks = stream(response_id, choices, lambda text, ids: {"delta": {"content": text}})
    reply = sglext(response_id, prompt, choices)
    ends = [{"id": response_id, "choices": [], key: reply[key]} for key in ("sglext", "usage")]
    return chunks + ends


def generated(response_id, prompt, text, ids, count, ends):
    reason = {"type": "stop", "matched": 2} if ends else None
    meta = {
        "id": response_id,
        "finish_reason": reason,
        "prompt_tokens": len(prompt),
        "completion_tokens": count,
    }
    return {"text": text, "output_ids": ids, "meta_info": meta}


def generate(response_id, prompt, choices):
    listed = [generated(response_id, prompt, one["content"], ids, len(ids), True) for one, ids in choices]
    return listed if len(listed) > 1 else listed[0]


def generate_stream(response_id, prompt, choices, is_cumulative=True):
    chunks = []
    so_far = [("", [])] * len(choices)
    for index, text, ids, ends in pieces(choices):
        so_far[index] = so_far[index][0] + text, so_far[index][1] + ids
        shown = so_far[index] if is_cumulative else (text, ids)
        chunk = generated(response_id, prompt, *shown, len(so_far[index][1]), ends)
        chunks.append(chunk | {"index": index} if len(choices) > 1 else chunk)
    return chunks


def generate_deltas_stream(response_id, prompt, choices):
    return generate_stream(response_id, prompt, choices, is_cumulative=False)


def for_training(prompt, ids):
    return {
        "prompt_token_ids": prompt,
        "generation_token_ids": ids,
        "generation_log_probs": [-0.25] * len(ids),
    }


def nemo_chat(response_id, prompt, choices):
    return whole(response_id, prompt, choices, lambda one, ids: {"message": one | for_training(prompt, ids)})


def nemo_responses(response_id, prompt, choices):
    ((message, ids),) = choices
    content = [{"type": "output_text", "text": message["content"], "annotations": []}]
    entry = {"type": "message", "role": "assistant", "content": content, **for_training(prompt, ids)}
    usage = {"input_tokens": len(prompt), "output_tokens": len(ids)}
    return {"id": response_id, "object": "response", "model": "policy", "output": [entry], "usage": usage}


WRITERS = {
    writer.__name__: writer
    for writer in (
        *(no_ids, vllm_chat, vllm_chat_stream, completions, completions_stream, sglang_chat, sglext),
        *(sglext_stream, generate, generate_stream, generate_deltas_stream, nemo_chat, nemo_responses),
    )
}

if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    with serve(Model(RealTokenizer(sys.argv[1]) if sys.argv[1:] else SmallTokenizer()).answer) as url:
        print(url, flush=True)
        sys.stdin.read()
