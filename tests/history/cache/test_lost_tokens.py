"""The estimate, for calls with no cache figure."""

import pytest

from tests.conversations import system, tool
from tests.history.cache.agents import CLAUDE, GPT, RULES, Agent, prose

ALL, MESSAGES = 8045, 2030
DEFERRED = {"name": "rare", "description": prose(9000, 1), "input_schema": {}, "defer_loading": True}


def lost(dialect, name, before=None, after=None, instructions=RULES):
    agent = Agent(dialect, name, tools=[tool("look")])
    for _ in range(2):
        agent.call(read=0, request=before)
    agent.history[0] = system(instructions)
    row = agent.call(read=0, request=after)
    return row["lineage.status"], row["lineage.lost_tokens"]


@pytest.mark.parametrize(
    ("dialect", "name", "option", "tokens"),
    [
        ("chat", GPT, {"tool_choice": "none"}, 0),
        ("responses", GPT, {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": []}}, 0),
        ("chat", GPT, {"reasoning_effort": "high"}, ALL),
        ("responses", GPT, {"text": {"verbosity": "low"}}, ALL),
        ("anthropic", CLAUDE, {"tool_choice": {"type": "any"}}, MESSAGES),
        ("anthropic", CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, MESSAGES),
        ("bedrock", CLAUDE, lambda body: body["toolConfig"].update(toolChoice={"any": {}}), MESSAGES),
        ("chat", "mine", {"tool_choice": "none"}, ALL),
    ],
)
def test_an_option_loses_what_the_provider_says(dialect, name, option, tokens):
    assert lost(dialect, name, after=option) == ("rewritten", pytest.approx(tokens, rel=0.02))


@pytest.mark.parametrize(
    ("dialect", "default"),
    [
        ("chat", {"tool_choice": "auto", "parallel_tool_calls": True, "response_format": {"type": "text"}}),
        ("responses", {"text": {"format": {"type": "text"}, "verbosity": "medium"}, "reasoning": {}}),
        ("anthropic", {"tool_choice": {"type": "auto"}, "thinking": {"type": "disabled"}}),
        ("bedrock", lambda body: body["toolConfig"].update(toolChoice={"auto": {}})),
        ("gemini", {"toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}}),
        ("gemini", {"config": {"tool_config": {"function_calling_config": {"mode": "AUTO"}}}}),
    ],
)
def test_a_default_spelled_out_is_no_change(dialect, default):
    assert lost(dialect, "mine", after=default) == ("continued", 0)


def with_deferred(body):
    body["tools"].append(DEFERRED)


@pytest.mark.parametrize(("dialect", "name"), [("anthropic", CLAUDE), ("responses", "gpt-5.4")])
def test_a_deferred_tool_is_not_in_the_prompt(dialect, name):
    assert lost(dialect, name, after=with_deferred) == ("rewritten", 0)
    changed = lost(dialect, name, with_deferred, with_deferred, f"It is 9:41. {RULES}")
    assert changed == ("rewritten", pytest.approx(ALL, rel=0.01))


@pytest.mark.parametrize(
    ("dialect", "name", "tokens"),
    [
        ("chat", GPT, MESSAGES),
        ("gemini", "mine", MESSAGES),
        ("anthropic", CLAUDE, ALL),
        ("chat", "gpt-5.6", ALL),
    ],
)
def test_a_clock_at_the_end_of_the_instructions_keeps_them_unless_entries_end_at_markers(
    dialect, name, tokens
):
    assert lost(dialect, name, instructions=f"{RULES} It is 9:41.")[1] == pytest.approx(tokens, abs=70)
