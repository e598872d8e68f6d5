import copy
import random
import traceback
from dataclasses import replace
from types import MappingProxyType

import pytest

from otel_capture import assistant_fingerprint, conversation_digest, replay_context
from tests.conversations import CHAT, DIALECTS, STORY, random_conversation, random_user

FUNCTIONS = (assistant_fingerprint, conversation_digest, replay_context)


def both(conversation):
    return assistant_fingerprint(conversation), conversation_digest(conversation)


def turn(content=None, arguments='{"a":1,"b":2}', **fields):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return [{"role": "assistant", "content": content, "tool_calls": [call], **fields}]


def block(role="user", **fields):
    return [{"role": role, "content": [fields]}]


def test_one_conversation_has_one_value_in_all_six_dialects():
    assert len({both(dialect.request(STORY)) for dialect in DIALECTS.values()}) == 1


def test_a_request_equals_its_list_with_the_instructions_first():
    request = DIALECTS["anthropic"].request(STORY)
    assert both(request) == both([{"role": "system", "content": request["system"]}, *request["messages"]])


def test_a_turn_of_several_entries_is_one_item_wherever_it_stands_in_a_long_list():
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a":1,"b":2}'}
    for count in range(250):
        before = [{"role": "user", "content": "Go on."}] * count
        entries = [*before, {"role": "assistant", "content": "I will."}, call]
        assert both(entries) == both([*before, *turn("I will.")])
        with pytest.raises(TypeError, match=f"item {count + 2}:"):
            conversation_digest([*entries, {"content": "No role."}])


def edits(rng, says):
    """Every kind of edit that is not forgiven, each at a random place."""
    for index in rng.sample(range(len(says)), min(len(says), 4)):
        say = says[index]
        changed = []
        if say.role == "tool":
            changed += [replace(say, call_id="other"), replace(say, payload={**say.payload, "more": None})]
        else:
            changed.append(replace(say, text=f"{say.text[:1]}!{say.text[1:]}"))
        if say.role in ("user", "system"):
            changed.append(replace(say, text=say.text + " "))
        if say.image:
            changed += [replace(say, image=b""), replace(say, image=say.image + b"\0")]
        if say.calls:
            (id, name, args), *rest = say.calls
            calls = [("other", name, args), (id, "other", args), (id, name, {**args, "more": None})]
            changed += [replace(say, calls=(call, *rest)) for call in calls]
        if len(say.calls) > 1:
            changed += [replace(say, calls=say.calls[::-1]), replace(say, calls=say.calls[1:])]
        yield from ([*says[:index], edited, *says[index + 1 :]] for edited in changed)
        yield says[:index] + says[index + 1 :]
        yield [*says[: index + 1], random_user(rng), *says[index + 1 :]]
        if index > 1:
            yield [*says[: index - 1], say, says[index - 1], *says[index + 1 :]]


@pytest.mark.parametrize("seed", range(40))
def test_generated_conversations_agree_across_dialects_and_differ_after_any_edit(seed):
    rng = random.Random(seed)
    says = random_conversation(rng)
    values = both(CHAT.request(says))
    forgiven = [
        replace(
            s,
            reasoning="",
            text=s.text and f"\n {s.text} ",
            calls=tuple((id, name, dict(reversed(args.items()))) for id, name, args in s.calls),
        )
        if s.role == "assistant"
        else s
        for s in says
    ]
    for dialect in DIALECTS.values():
        assert both(dialect.request(says)) == both(dialect.request(forgiven)) == values
        for edited in edits(rng, says):
            assert conversation_digest(dialect.request(edited)) != values[1]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (turn(None), turn("")),
        (turn(), turn(arguments='{ "b": 2,\n "a": 1 }')),
        (turn(), turn(arguments={"b": 2, "a": 1})),
        (turn("Hi"), turn("<think>\nhm\n</think>\n\nHi")),
        (turn("Hi"), turn([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}])),
        (turn(), turn(refusal=None, annotations=[], audio=None, name=None, reasoning="hm")),
        ([{"role": "system", "content": "a"}], [{"role": "developer", "content": "a"}]),
        (
            [{"role": "tool", "tool_call_id": "c", "content": "a"}],
            [{"role": "tool", "tool_call_id": "c", "name": "f", "content": "a"}],
        ),
        (
            block(text="a"),
            [{"role": "user", "content": [{"text": "a"}, {"cachePoint": {"type": "default"}}]}],
        ),
        (
            block(type="new", a={"b": 1}),
            block(type="new", a={"b": 1, "c": None}, cache_control={"ttl": "1h"}),
        ),
        (
            block(type="image_url", image_url={"url": "u", "detail": "low"}),
            block(type="input_image", image_url="u"),
        ),
        (
            block(type="image_url", image_url={"url": "data:image/png;base64,+/8="}),
            block(inlineData={"mimeType": "image/png", "data": "-_8"}),
        ),
        (block(executableCode={"code": "1"}), block(executable_code={"code": "1"})),
    ],
)
def test_what_is_forgiven_or_ignored(left, right):
    assert both(left) == both(right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (turn("Hi"), turn("Hi <think>hm</think>")),
        (turn("Hi"), turn("<think>never closed Hi")),
        (turn(), turn(name="critic")),
        (turn(arguments="{not json"), turn(arguments="{not  json")),
        (turn(arguments='{"a":null}'), turn(arguments="{}")),
        (block(text="a"), block(text="<think>b</think>a")),
        (block(text="ab"), [{"role": "user", "content": ["a", "b"]}]),
        ([{"role": "user", "content": "a", "name": "b"}], [{"role": "user", "content": "ba"}]),
        (block(text="aT1:b"), [{"role": "user", "content": ["a", "b"]}]),
        (block(type="new", a=1), block(type="new", a=2)),
        (block(type="new", input={"a": None}), block(type="new", input={})),
        ([{"type": "new", "a": 1}], [{"type": "new", "a": 2}]),
        (block(type="tool_result", content="a"), block(type="tool_result", content="a", is_error=True)),
        (
            block(type="tool_result", content=[{"type": "text", "text": "a", "row": 1}]),
            block(type="tool_result", content=[{"type": "text", "text": "a", "row": 2}]),
        ),
        (
            block(type="input_image", image_url="AAAA"),
            block(type="input_image", image_url="data:image/png;base64,AAAA"),
        ),
        (block(text="\ud800"), block(text="\ud801")),
        ([{"type": "item_reference", "id": "a"}], [{"type": "item_reference", "id": "b"}]),
    ],
)
def test_what_is_not_forgiven(left, right):
    assert conversation_digest(left) != conversation_digest(right)


def test_any_mapping_reads_as_a_dict_does():
    rng = random.Random(0)
    oddities = [None, "", " a ", "<think>a</think>b", "<b>", "assistant", "tool", "message", [], ["a"]]
    keys = ["content", "name", "refusal", "tool_calls", "tool_call_id", "type", "parts", "role"]

    def outcome(messages):
        try:
            return both(messages)
        except TypeError as error:
            return str(error)

    for _ in range(2000):
        messages = CHAT.request(random_conversation(rng))["messages"]
        del messages[rng.randrange(len(messages))]
        message = rng.choice(messages)
        rng.choice([message, *message.get("tool_calls", ())])[rng.choice(keys)] = rng.choice(oddities)
        assert outcome(messages) == outcome(list(map(MappingProxyType, messages)))


def test_the_assistant_fingerprint_covers_the_model_alone():
    assert assistant_fingerprint([{"role": "user", "content": "a"}]) == assistant_fingerprint([]) == ""
    edited = [replace(say, text="other") if say.role == "user" else say for say in STORY]
    assert assistant_fingerprint(CHAT.request(edited)) == assistant_fingerprint(CHAT.request(STORY))
    assert assistant_fingerprint(CHAT.request(STORY[:-1])) != assistant_fingerprint(CHAT.request(STORY))
    assert assistant_fingerprint(turn()) != conversation_digest(turn())


@pytest.mark.parametrize("function", [assistant_fingerprint, conversation_digest])
def test_a_key_changes_the_digest(function):
    assert len({function(turn(), key=key) for key in (None, "a", "b")}) == 3
    assert function(turn(), key="é") == function(turn(), key="é".encode())
    with pytest.raises(ValueError, match="empty"):
        function(turn(), key="")
    with pytest.raises(TypeError, match="bytes or str"):
        function(turn(), key=7)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_input_is_never_changed(dialect):
    request = DIALECTS[dialect].request(STORY)
    before = copy.deepcopy(request)
    for function in FUNCTIONS:
        function(request)
    assert request == before


class Secret:
    def __repr__(self):
        return "SECRET"


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "bad",
    [
        "SECRET",
        None,
        {"content": "SECRET"},
        {"role": ["SECRET"], "content": "a"},
        {"role": "user", "content": 7},
        {"role": "assistant", "content": [Secret()]},
        {"role": "assistant", "content": [{"type": "text", "text": ["SECRET"]}]},
        {"role": "assistant", "tool_calls": "SECRET"},
        {"role": "assistant", "tool_calls": [{"id": "SECRET"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "input": {"SECRET": Secret()}}]},
        {"role": "assistant", "content": (block for block in ["SECRET"])},
    ],
)
def test_bad_input_names_the_index_and_quotes_nothing(function, bad):
    messages = [{"role": "user", "content": "fine"}, bad]
    with pytest.raises((TypeError, ValueError), match=r"^item 1: ") as raised:
        function(messages)
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("bad", [None, "text", 7, {"role": "user"}])
def test_what_is_no_conversation_is_refused(function, bad):
    with pytest.raises(TypeError, match="expected a"):
        function(bad)
