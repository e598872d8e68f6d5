"""The request's last turn is not the parent's reply as it was given."""

import pytest

from tests.conversations import CHAT, DIALECTS, GENAI, model, result, system, tool, user
from tests.tracing import Pipeline

TASK = [system("Be careful."), user("Fix the tests.")]
NOTICE = user("Your reply was cut off. Go on.")


class Agent(Pipeline):
    writer, conversation = CHAT, None

    def say(self, says, reply=None):
        return self.call(self.writer.request(says), reply and self.writer.reply(reply), self.conversation)


@pytest.fixture(params=["own traces", "one trace", "a conversation id"])
def agent(request):
    agent = Agent()
    agent.conversation = "c" if request.param == "a conversation id" else None
    with agent.trace(request.param == "one trace"):
        yield agent


def edit(number, id=None, **more):
    id = id or f"toolu_01a8Kq2LmX9{number}bZ"
    return [model("", (id, "edit", {"file": f"{number}.py"} | more)), result(id, {"edited": number})]


def link(row):
    return row.parent, row["lineage.status"], row.get("lineage.changes"), row.get("lineage.echo")


@pytest.mark.parametrize("dialect", ["chat", "anthropic", "responses"])
def test_a_random_call_id_finds_the_parent_of_an_altered_reply(agent, dialect):
    agent.writer, history, rows = DIALECTS[dialect], TASK, []
    for number in range(4):
        rows.append(agent.say(history, edit(number)[0]))
        history = [*history, *edit(number, replace_all=False)]
    assert list(map(link, rows[1:])) == [(row.id, "continued", None, "altered") for row in rows[:-1]]


def test_a_strangers_call_id_is_not_enough():
    agent = Agent()
    agent.say(TASK, edit(1)[0])
    assert agent.say([user("Book a flight."), *edit(1, seat="2A")]).parent is None


@pytest.mark.parametrize(
    "rest",
    [edit(1), edit(1, id="c1"), [model("fixed now."), user("Thanks.")]],
    ids=["id", "short id", "text"],
)
def test_a_dropped_notice_makes_two_turns_meet(agent, rest):
    cut_off = model("The tests are")
    agent.say(TASK, cut_off)
    noticed = agent.say([*TASK, cut_off, NOTICE], rest[0])
    row = agent.say([*TASK, cut_off, *rest], edit(2)[0])
    assert link(row) == (noticed.id, "rewritten", ("items_removed",), "exact")
    assert (row["lineage.change_index"], row["lineage.change_role"]) == (3, "user")
    assert link(agent.say([*TASK, cut_off, *rest, *edit(2)])) == (row.id, "continued", None, "exact")


def test_a_turn_that_only_ends_like_a_strangers_reply_is_not_linked():
    agent = Agent()
    agent.say([*TASK, model("The tests are"), NOTICE], model("Done."))
    assert (
        agent.say([user("Book a flight."), model("The tests are"), model("Done."), user("Good.")]).parent
        is None
    )


@pytest.mark.parametrize(
    "reply", [None, model("I will edit it.", *edit(2)[0].calls)], ids=["aborted", "cut down"]
)
def test_a_unique_history_finds_the_call_whose_reply_came_back_in_part(agent, reply):
    agent.say(TASK, edit(1)[0])
    parent = agent.say([*TASK, *edit(1)], reply)
    assert agent.say([*TASK, *edit(1), model("I will edit it."), user("No, stop.")]).parent == parent.id


def test_another_sample_of_a_unique_history_is_not_the_parent():
    agent = Agent()
    agent.say([*TASK, *edit(1)], edit(2)[0])
    assert agent.say([*TASK, *edit(1), *edit(3)]).parent is None


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1), (2, 1, 0)])
def test_steps_that_were_only_reordered_keep_their_parent(order):
    agent, steps = Agent(), [edit(number, id=f"c{number}") for number in range(4)]
    with agent.trace():
        rows = [agent.say(sum(steps[:number], TASK), steps[number][0]) for number in range(4)]
        row = agent.say(sum([steps[number] for number in (*order, 3)], TASK))
    assert link(row) == (rows[3].id, "rewritten", ("items_reordered",), "exact")


@pytest.mark.parametrize("sends_the_call", [False, True])
def test_an_item_reference_stands_for_the_reply(agent, sends_the_call):
    history, rows = [{"role": "user", "content": "Fix the tests."}], []
    for number in range(3):
        thought = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        made = {"type": "function_call", "id": f"fc_{number}", "call_id": f"c{number}", "name": "ls"}
        rows.append(agent.call({"input": history}, {"output": [thought, made]}, agent.conversation))
        named = [{"type": "item_reference", "id": entry["id"]} for entry in (thought, made)]
        output = {"type": "function_call_output", "call_id": f"c{number}", "output": "ok"}
        history = [*history, named[0], made if sends_the_call else named[1], output]
    assert list(map(link, rows[1:])) == [(row.id, "continued", None, "exact") for row in rows[:-1]]
    stranger = [
        history[0],
        {"type": "item_reference", "id": "msg_unseen"},
        {"role": "user", "content": "Hm."},
    ]
    assert Pipeline().call({"input": stranger}, None).parent is None


@pytest.mark.parametrize("dialect", ["chat", "anthropic", "gemini"])
@pytest.mark.parametrize(("name", "exported"), [("read", "read"), ("made_up", None), ("my secret", None)])
def test_a_changed_result_names_its_tool_if_the_request_defines_it(dialect, name, exported):
    writer, agent, tools = DIALECTS[dialect], Pipeline(), [tool("look"), tool("read"), tool("my secret")]
    both = model("", ("c1", "look", {}), ("c2", name, {}))
    for payload, rest in (({"text": "long"}, []), ({"cut": 1}, edit(1))):
        says = [*TASK, both, result("c1", {"n": 1}), result("c2", payload), *rest]
        row = agent.call(writer.request(says, tools), writer.reply(edit(1)[0]), "c")
    assert (row["lineage.change_index"], row.get("lineage.change_tool")) == (4, exported)


def test_a_librarys_retelling_of_the_parent_is_no_rewrite():
    agent, thought = Pipeline(), model("Looking.", reasoning="Hm.")
    recorded = GENAI.attributes([*TASK, model("Looking."), user("Go on.")], model("Done."), ())
    parent = agent.span(recorded | {"gen_ai.request.model": "openai/gpt-4o"})
    request = CHAT.request([*TASK, thought, user("Go on."), model("Done."), user("Sure?")], [tool("look")])
    row = agent.call(request | {"tool_choice": "required"}, None, model="gpt-4o")
    assert (row.parent, row["lineage.status"]) == (parent.id, "continued")
    assert agent.call(request, None, model="gpt-5")["lineage.changes"] == ("model_changed",)
