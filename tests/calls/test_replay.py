import dataclasses
import pickle
from dataclasses import replace

import pytest

from otel_capture import (
    UnsupportedItemError,
    render_options_digest,
    replay_context,
    same_replay_source,
    summarize_replay,
)
from tests.calls.test_fingerprint import block, turn
from tests.conversations import CHAT, DIALECTS, STORY, TOOLS

MESSAGES = CHAT.request(STORY)["messages"]


def summary(messages, render=None, **options):
    return summarize_replay(replay_context(messages, render, **options))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_items_index_is_the_one_that_it_has_in_chat_completions(dialect):
    assert replay_context(DIALECTS[dialect].request(STORY)).roles == tuple(m["role"] for m in MESSAGES)


def test_without_reasoning_all_dialects_give_one_summary():
    says = [replace(say, reasoning="") for say in STORY]
    assert len({summary(dialect.request(says)) for dialect in DIALECTS.values()}) == 1


@pytest.mark.parametrize("key", [None, "k"])
def test_a_summary_of_the_first_items_is_that_of_the_shorter_history(key):
    context = replay_context(MESSAGES, "render", key=key)
    for count in range(len(MESSAGES) + 1):
        assert summarize_replay(context, count) == summary(MESSAGES[:count], "render", key=key)


@pytest.mark.parametrize("count", [-1, len(MESSAGES) + 1])
def test_a_count_outside_the_history_is_refused(count):
    with pytest.raises(ValueError, match="between 0 and 12"):
        summarize_replay(replay_context(MESSAGES), count)


def test_a_context_holds_no_text_and_with_a_key_no_unkeyed_digest():
    context = replay_context(MESSAGES)
    assert b"Lisbon" not in pickle.dumps(context)
    keyed = pickle.dumps(replay_context(MESSAGES, key="k"))
    assert not any(d.encode() in keyed for d in context.source_digests + context.empty_tool_content_digests)
    with pytest.raises(dataclasses.FrozenInstanceError):
        summarize_replay(context).item_count = 1


@pytest.mark.parametrize(
    ("left", "right", "strictly", "with_the_flag"),
    [
        (turn(), turn(arguments='{"b": 2, "a": 1}'), True, True),
        (
            block(type="input_image", image_url="u"),
            block(type="input_image", image_url="u", detail="auto"),
            True,
            True,
        ),
        (turn(None), turn(""), False, True),
        (turn(None, reasoning="r"), turn("", reasoning="r"), False, True),
        (turn(None), turn(" "), False, False),
        (turn("a"), turn("a\n"), False, False),
        (turn(), turn(reasoning_content="r"), False, False),
        (turn("a"), turn("<think>r</think>a"), False, False),
        ([{"role": "assistant", "content": None}], [{"role": "assistant", "content": ""}], False, False),
        (
            block(type="input_image", image_url="u"),
            block(type="input_image", image_url="u", detail="low"),
            False,
            False,
        ),
        (block("user", text="a"), block("system", text="a"), False, False),
        (MESSAGES, MESSAGES[:-1], False, False),
    ],
)
def test_replay_is_strict(left, right, strictly, with_the_flag):
    left, right = summary(left, "one render"), summary(right, "another")
    assert same_replay_source(left, right) is strictly
    assert same_replay_source(left, right, allow_empty_tool_content=True) is with_the_flag


@pytest.mark.parametrize("unknown", [{"type": "SECRET"}, {"role": "SECRET", "content": "a"}])
def test_an_unknown_item_is_refused_with_its_index(unknown):
    with pytest.raises(UnsupportedItemError, match=r"^item 2: unknown kind of item$") as raised:
        replay_context([*MESSAGES[:2], unknown])
    assert isinstance(raised.value, ValueError)
    assert pickle.loads(pickle.dumps(raised.value)).index == 2


BASE = {"model": "m", **CHAT.request(STORY, TOOLS)}
SELF_HOSTED = [
    *("chat_template", "chat_template_kwargs", "documents", "add_generation_prompt"),
    *("continue_final_message", "add_special_tokens", "mm_processor_kwargs", "media_io_kwargs"),
]


def test_every_render_option_counts():
    changes = [
        {},
        {"model": "n"},
        {"tools": BASE["tools"][::-1]},
        {"tools": []},
        {"tool_choice": "required"},
        {"parallel_tool_calls": False},
        {"response_format": {"type": "json_object"}},
        {"text": {"format": {"type": "json_schema"}}},
        {"reasoning_effort": "low"},
        {"reasoning": {"effort": "high"}},
        {"thinking": {"type": "enabled"}},
        {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}},
        {"additionalModelRequestFields": {"thinking": {"type": "adaptive"}}},
        {"verbosity": "low"},
        *({name: False} for name in SELF_HOSTED),
    ]
    assert len({render_options_digest(BASE | change) for change in changes}) == len(changes)
    assert render_options_digest(BASE, key="k") != render_options_digest(BASE)


@pytest.mark.parametrize("name", SELF_HOSTED)
def test_self_hosted_options_count_under_extra_body_too(name):
    assert render_options_digest(BASE | {"extra_body": {name: 1}}) == render_options_digest(BASE | {name: 1})


def test_nothing_else_counts():
    others = {"messages": [], "temperature": 0, "max_tokens": 9, "stream": True, "metadata": {"a": 1}}
    others |= {"tool_choice": None, "extra_body": {"top_k": 1}, "generationConfig": {"topP": 1}}
    assert render_options_digest(BASE | others) == render_options_digest(BASE)
    assert render_options_digest({"model": "m", "tools": BASE["tools"]}) == render_options_digest(BASE)


def test_the_same_tools_give_one_digest_in_every_dialect():
    assert len({render_options_digest(dialect.request(STORY, TOOLS)) for dialect in DIALECTS.values()}) == 1
