"""The application only appends, and the provider changes the prompt or holds the history."""

import pytest

from tests.conversations import model, result, user
from tests.history.cache.agents import CLAUDE, RULES, Agent, prose, verdict
from tests.tracing import Pipeline, clock

KEEP_ALL = {"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}}
CURRENT_TURN, ALL_TURNS = ({"reasoning": {"context": name}} for name in ("current_turn", "all_turns"))
GO_ON = user("Now the next aisle.")


def step(number, reasoning="Let me look."):
    id = f"c{number}"
    return [
        model("", (id, "look", {"at": number}), reasoning=reasoning),
        result(id, {"found": prose(2000, id)}),
    ]


def after_two_steps(way, ending, reasoning="Let me look.", **extras):
    agent = Agent(*way)
    agent.call(answer=step(1, reasoning), **extras)
    agent.call(answer=ending, **extras)
    return agent.call(read=6000, **extras)


@pytest.mark.parametrize(
    "ending", [[model("Done."), GO_ON], [*step(2), GO_ON]], ids=["alone", "beside a result"]
)
@pytest.mark.parametrize(
    ("way", "extras", "cause"),
    [
        (("anthropic", CLAUDE), {}, "server_rewrote"),
        (("anthropic", "claude-sonnet-4-20250514"), {}, "server_rewrote"),
        (("bedrock", "us.anthropic.claude-haiku-4-5-v1:0"), {}, "server_rewrote"),
        (("anthropic", CLAUDE), {"request": KEEP_ALL}, "unexplained"),
        (("anthropic", "claude-sonnet-4-6"), {}, "unexplained"),
        (("anthropic", "claude-opus-4-5"), {}, "unexplained"),
        (("responses", "gpt-5.6"), {"request": CURRENT_TURN}, "server_rewrote"),
        (("responses", "gpt-5.6"), {"reply": CURRENT_TURN}, "server_rewrote"),
        (("responses", "gpt-5.6"), {}, "unexplained"),
        (("responses", "gpt-5"), {}, "server_rewrote"),
        (("responses", "gpt-5"), {"request": ALL_TURNS}, "unexplained"),
    ],
)
def test_some_models_drop_earlier_thinking_at_a_new_user_text(way, extras, cause, ending):
    assert verdict(after_two_steps(way, ending, **extras)) == cause


def test_thinking_is_not_blamed_without_a_user_text_or_without_any_in_the_parents_prompt():
    way = ("anthropic", CLAUDE)
    assert verdict(after_two_steps(way, step(2))) == "unexplained"
    assert verdict(after_two_steps(way, [*step(2), GO_ON], reasoning="")) == "unexplained"


def cleared(tokens):
    edit = {"type": "clear_tool_uses_20250919", "cleared_tool_uses": 2, "cleared_input_tokens": tokens}
    return {"context_management": {"applied_edits": [edit]}}


def test_edits_that_the_reply_lists_are_blamed_when_they_are_new():
    agent = Agent("anthropic", CLAUDE)
    agent.call()
    rows = [agent.call(read=4000, reply=cleared(tokens)) for tokens in (900, 900, 1800)]
    assert list(map(verdict, rows)) == ["server_rewrote", "unexplained", "server_rewrote"]


def test_a_stream_lists_its_edits_at_the_end():
    agent = Agent("anthropic", CLAUDE)
    agent.call()
    request = {
        "system": RULES,
        "messages": [{"role": say.role, "content": say.text} for say in agent.history[1:]],
    }
    usage = {"input_tokens": 8000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 20}
    events = [
        {"type": "message_start", "message": {"content": [], "usage": usage}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, **cleared(900)},
    ]
    with clock(10):
        assert verdict(agent.pipeline.call(request, events, "a", CLAUDE)) == "server_rewrote"


@pytest.mark.parametrize(("read", "expected"), [(None, "unreported"), (200, "server_rewrote")])
def test_an_input_that_shrinks_while_the_messages_grow_has_dropped_tokens(read, expected):
    agent, rows = Agent("chat", "qwen3", instructions="Be brief."), []
    for tokens in (9086, 4576, 5000):
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": read}}
        rows.append(agent.call(usage=usage, answer=[model(f"{tokens}."), GO_ON]))
    assert [row.get("lineage.dropped_tokens") for row in rows] == [None, 4510, None]
    assert (rows[1]["lineage.status"], verdict(rows[1])) == ("continued", expected)


SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}


class Chain(Pipeline):
    """Calls to the Responses API that send only what is new."""

    count = 0

    def send(self, new, tokens, read, output=(), answer_tokens=20, **fields):
        self.count += 1
        request = {"model": "gpt-5", "input": new} | fields
        if self.count > 1 and "conversation" not in fields:
            request["previous_response_id"] = f"resp_{self.count - 1}"
        message = {"type": "message", "role": "assistant", "content": f"Answer {self.count}."}
        usage = {"input_tokens": tokens, "input_tokens_details": {"cached_tokens": read}}
        usage["output_tokens"] = answer_tokens
        with clock(5 * self.count):
            return self.call(
                request, {"id": f"resp_{self.count}", "output": [*output, message], "usage": usage}
            )


@pytest.mark.parametrize(
    ("output", "fields"),
    [([SEARCH], {}), ([], {"conversation": "conv_1"}), ([SEARCH], {"conversation": "conv_1"})],
)
@pytest.mark.parametrize(("read", "status", "missed"), [(0, "miss", 50_000), (49_920, "hit", 0)])
def test_a_history_that_the_server_holds_can_miss(output, fields, read, status, missed):
    chain = Chain()
    chain.send("Who won?", 50_000, 0, output, **fields)
    row = chain.send("And before that?", 50_200, read, **fields)
    assert (row["cache.status"], row["cache.missed_tokens"]) == (status, missed)


def test_a_servers_search_and_a_long_answer_make_no_miss_and_drop_nothing():
    chain = Chain()
    chain.send("Who won?", 90_000, 0, [SEARCH], answer_tokens=3000)
    row = chain.send("And before that?", 13_010, 9984)
    assert (verdict(row), row.get("lineage.dropped_tokens")) == ("hit", None)


def test_another_conversation_on_the_server_is_cold():
    chain = Chain()
    chain.send("Who won?", 50_000, 0, conversation="conv_1")
    assert verdict(chain.send("Who lost?", 50_200, 0, conversation="conv_2")) == "cold"


@pytest.mark.parametrize(("output", "cause"), [([THOUGHT], "server_rewrote"), ([], "unexplained")])
def test_thinking_that_the_server_holds_goes_at_a_new_user_text_too(output, cause):
    chain = Chain()
    chain.send("Count the bolts.", 5000, 0, output)
    chain.send([{"type": "function_call_output", "call_id": "c1", "output": "7"}], 9000, 4992)
    assert verdict(chain.send("And the nuts?", 9100, 4992)) == cause
