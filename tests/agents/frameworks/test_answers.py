"""A person's answer belongs to one call, and the model is told truly what ran."""

import asyncio
import json
import random
import time
from collections import Counter
from uuid import uuid4

import pytest

from conversations import ALL, GRAPHS, AsyncToolNode, CreateAgent, PydanticAI, SendNode, ToolNode
from revgate_agents import Guard

every_framework = pytest.mark.parametrize("framework", ALL)
every_graph = pytest.mark.parametrize("framework", GRAPHS)


class Database:
    """A guarded tool whose stakes take a moment to look up, so that parallel calls race."""

    def __init__(self, is_async=False, delay=lambda table: 0, **options):
        self.guard, self.dropped = Guard(**options), []

        def stakes(table):
            time.sleep(delay(table))
            return 1

        def drop(table: str) -> str:
            self.dropped.append(table)
            if table == "locked":
                raise PermissionError(table)
            return f"dropped {table}"

        async def drop_async(table: str) -> str:
            await asyncio.sleep(delay(table))
            return drop(table)

        declare = self.guard.tool(target="table", stakes=stakes, name="drop")
        self.drop = declare(drop_async if is_async else drop)


def drop(table, confidence=0.2):
    return "drop", {"table": table, "confidence": confidence}


def tables(questions):
    return [args["table"] for args in questions.values()]


def play_turns(framework, is_async, seeds):
    rng = random.Random()
    delays = {}
    database = Database(is_async, lambda table: delays[table])
    talk = framework(database.drop)
    for seed in seeds:
        rng.seed(seed)
        calls = [
            drop(f"t{seed}-{n}", rng.choice([0.2, 0.2, 0.99])) for n in range(rng.randint(2, 4))
        ]
        sure = {args["table"]: args["confidence"] > 0.9 for _, args in calls}
        wanted = {table: is_sure or rng.random() < 0.5 for table, is_sure in sure.items()}
        delays |= {table: rng.choice([0, 0, 0.001, 0.003]) for table in sure}
        database.dropped.clear()
        questions, answered = talk.start(*calls), []
        while questions:
            keys = sorted(questions, key=lambda key: questions[key]["table"])
            count = rng.randint(1, len(keys)) if talk.answers_in_part else len(keys)
            answers = {key: wanted[questions[key]["table"]] for key in rng.sample(keys, count)}
            answered += [questions[key]["table"] for key in answers]
            questions = talk.resume(answers)
            assert all(sure[table] or table in answered for table in database.dropped), seed
        assert sorted(answered) == [table for table in sure if not sure[table]], seed
        assert sorted(database.dropped) == [table for table in wanted if wanted[table]], seed
        told = [talk.told[f"call_{n}"] == f"dropped {table}" for n, table in enumerate(wanted)]
        assert told == list(wanted.values()), seed
        assert database.guard.pending() == [], seed


@every_framework
@pytest.mark.parametrize("is_async", [False, True])
def test_exactly_the_approved_and_the_confident_calls_run_once_each(framework, is_async):
    play_turns(framework, is_async, range(5 * is_async, 5 * is_async + 5))


@pytest.mark.slow
@every_framework
@pytest.mark.parametrize("is_async", [False, True])
def test_a_thousand_seeded_turns_in_each_framework(framework, is_async):
    # LangGraph's thousand are shared among its four ways to run tools.
    turns = 125 if framework in GRAPHS else 500
    first = 1000 * ALL.index(framework) + turns * is_async
    play_turns(framework, is_async, range(first, first + turns))


@every_framework
@pytest.mark.parametrize("answers", [(True, True), (True, False), (False, True), (False, False)])
def test_identical_calls_in_one_message_are_answered_apart(framework, answers):
    database, left = Database(), list(answers)
    talk = framework(database.drop)
    talk.finish(talk.start(drop("a"), drop("a")), lambda args: left.pop())
    assert (left, len(database.dropped)) == ([], sum(answers))
    assert Counter(talk.told.values())["dropped a"] == sum(answers)


@every_framework
def test_a_later_turn_with_the_same_call_and_id_is_asked_about_again(framework):
    database = Database()
    talk = framework(database.drop)
    for count, answer in [(1, True), (2, True), (2, False), (3, True)]:
        questions = talk.start(drop("a"))
        assert tables(questions) == ["a"]
        talk.finish(questions, answer)
        assert len(database.dropped) == count


@every_framework
def test_a_no_reaches_the_guard_and_no_confidence_overrules_it(framework):
    database = Database()
    talk = framework(database.drop)
    talk.finish(talk.start(drop("a")), False)
    assert database.guard.pending() == []
    assert not database.drop("a", confidence=1.0)


@pytest.mark.parametrize(
    ("framework", "approvals"),
    [(each, "held.db") for each in ALL] + [(each, None) for each in ALL if each not in GRAPHS],
)
def test_each_answer_may_come_to_a_new_process(framework, approvals):
    databases = [Database(approvals=approvals)]
    talk = framework(databases[0].drop)
    questions = talk.start(drop("a"), drop("sure", 0.99), drop("b"), drop("c"))
    while questions:
        databases.append(Database(approvals=approvals))
        talk = framework(databases[-1].drop).take_over(talk)
        questions = talk.resume({key: args["table"] != "b" for key, args in questions.items()})
    assert sorted(table for each in databases for table in each.dropped) == ["a", "c", "sure"]
    assert talk.told["call_1"] == "dropped sure"


@every_framework
def test_a_saved_run_that_is_resumed_twice_runs_its_call_once(framework):
    database = Database()
    first = framework(database.drop)
    answers = dict.fromkeys(first.start(drop("sure", 0.99), drop("a")), True)
    assert database.dropped == ["sure"]
    for _ in range(2):
        again = framework(database.drop).take_over(first)
        assert again.resume(answers) == {}
    assert database.dropped == ["sure", "a"]
    assert ("dropped a" if framework in GRAPHS else "already") in again.told["call_1"]


@every_graph
def test_answers_given_to_the_guard_count_without_another_question(framework):
    database = Database()
    talk = framework(database.drop)
    talk.start(drop("a"), drop("b"), drop("c"))
    for held in database.guard.pending():
        (database.guard.deny if held.args["table"] == "b" else database.guard.approve)(held.id)
    assert talk.run(None) == {}
    assert sorted(database.dropped) == ["a", "c"]


@every_framework
def test_a_yes_cannot_undo_a_no_given_to_the_guard(framework):
    database = Database()
    talk = framework(database.drop)
    questions = talk.start(drop("a"))
    database.guard.deny(database.guard.pending()[0].id)
    talk.finish(questions, True)
    assert database.dropped == []


def test_a_history_with_new_timestamps_still_runs_its_call_once():
    database = Database()
    first = PydanticAI(database.drop)
    answers = dict.fromkeys(first.start(drop("a")), True)
    for year in (b"1998", b"1999"):
        again = PydanticAI(database.drop).take_over(first)
        again.saved = again.saved.replace(b'"timestamp":"20', b'"timestamp":"%b' % year[:2])
        again.resume(answers)
    assert database.dropped == ["a"]


def own_node(function, framework=ToolNode):
    """Return a conversation whose one node is a function of the tools."""
    from langgraph.graph import START, MessagesState, StateGraph

    class Own(framework):
        def build(self, saver):
            def node(state):
                self.result = function(*self.tools)

            return StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(saver)

    return Own


def foreign_question():
    from langgraph.types import interrupt

    return interrupt({"args": {"table": "greeting"}})


@pytest.mark.parametrize("framework", [ToolNode, AsyncToolNode, CreateAgent])
@pytest.mark.parametrize("answer", [True, False, "yes", 1, {"approve": True, "note": ""}])
def test_true_approves_a_single_call_and_any_other_value_denies(framework, answer):
    database = Database()
    talk = framework(database.drop)
    assert tables(talk.start(drop("a"))) == tables(talk.run(None)) == ["a"]
    assert talk.resume(answer) == {}
    assert (database.dropped, database.guard.pending()) == (["a"] * (answer is True), [])


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_yes_answers_only_its_own_question(durability):
    database = Database()
    talk = CreateAgent(database.drop)
    talk.run_options = {"durability": durability}
    keys = {args["table"]: key for key, args in talk.start(*map(drop, "abc")).items()}
    with pytest.raises(RuntimeError, match="interrupt id"):
        talk.resume(True)
    misplaced = {keys["b"]: {"approve": talk.holds[keys["c"]]}}
    talk.resume({keys["a"]: True} | misplaced)
    for _ in range(2):
        assert (sorted(tables(talk.run(None))), database.dropped) == (["b", "c"], ["a"])
    talk.resume({keys["b"]: False})
    assert (talk.resume(True), database.dropped) == ({}, ["a", "c"])


@pytest.mark.parametrize("framework", [ToolNode, AsyncToolNode])
@pytest.mark.parametrize("answer", [True, False])
def test_a_node_that_runs_several_calls_has_a_held_one_made_again_alone(framework, answer):
    database = Database()
    talk = framework(database.drop)
    assert talk.start(drop("a"), drop("sure", 0.99)) == {}
    assert "make this call again" in talk.told["call_0"]
    assert [held.args["table"] for held in database.guard.pending()] == ["a"]
    talk.finish(talk.start(drop("a")), answer)
    assert (database.dropped, database.guard.pending()) == (["sure", "a"][: 1 + answer], [])


@pytest.mark.parametrize("framework", [ToolNode, AsyncToolNode])
def test_another_tools_own_interrupt_approves_nothing_and_repeats_nothing(framework):
    from langchain_core.tools import tool

    @tool
    def greet() -> str:
        """Ask whether to say hello."""
        time.sleep(0.2)
        return f"answered {foreign_question()}"

    database = Database()
    talk = framework(database.drop)
    talk.tools.append(greet)
    assert tables(talk.start(drop("a"), drop("sure", 0.99), ("greet", {}))) == ["greeting"]
    assert (talk.resume(True), database.dropped) == ({}, ["sure"])
    assert (talk.told["call_1"], talk.told["call_2"]) == ("dropped sure", "answered True")


def test_in_a_subgraph_a_yes_must_name_its_call():
    from langgraph.graph import START, MessagesState, StateGraph

    database = Database()

    class Nested(ToolNode):
        def build(self, saver):
            inner = StateGraph(MessagesState).add_sequence(
                [
                    ("greet", lambda state: foreign_question() and None),
                    ("a", lambda state: self.tools[0].invoke(drop("a")[1]) and None),
                    ("b", lambda state: self.tools[0].invoke(drop("b")[1]) and None),
                ]
            )
            inner = inner.add_edge(START, "greet").compile()
            return (
                StateGraph(MessagesState).add_node("i", inner).add_edge(START, "i").compile(saver)
            )

    talk = Nested(database.drop)
    talk.start()
    assert tables(talk.resume(True)) == ["a"]
    with pytest.raises(ValueError, match=r"Command\(resume=\{'approve': '\w+'"):
        talk.run(None)  # LangGraph hands out the greeting's True again.
    assert tables(talk.resume({"approve": database.guard.pending()[0].id})) == ["b"]
    assert (tables(talk.run(None)), database.dropped) == (["b"], ["a"])
    assert (talk.resume(False), database.dropped, database.guard.pending()) == ({}, ["a"], [])


def test_a_node_of_ones_own_asks_about_one_call_and_repeats_none():
    calls = [drop("sure", 0.99), drop("sure", 0.99), drop("a"), drop("b")]
    database = Database()
    talk = own_node(lambda tool: [tool.invoke(args) for _, args in calls])(database.drop)
    assert tables(talk.start()) == ["a"]
    assert (talk.resume(True), database.dropped) == ({}, ["sure", "sure", "a"])
    assert talk.result[:3] == ["dropped sure", "dropped sure", "dropped a"]
    assert "did not run" in talk.result[3]


def test_true_for_an_earlier_question_of_the_same_node_is_no_yes():
    database = Database()
    talk = own_node(lambda tool: (foreign_question(), tool.invoke(drop("a")[1])))(database.drop)
    talk.start()
    assert tables(talk.resume(True)) == ["a"]
    with pytest.raises(ValueError, match="another question"):
        talk.run(None)
    assert database.dropped == []
    talk.resume({"approve": database.guard.pending()[0].id})
    assert database.dropped == ["a"]


def test_a_guard_that_never_asked_takes_no_yes():
    first, forgetful = ToolNode(Database().drop), Database()
    first.start(drop("a"))
    again = ToolNode(forgetful.drop).take_over(first)
    assert (again.resume(True), forgetful.dropped) == ({}, [])
    assert "make this call again" in again.told["call_0"]


def test_a_no_in_the_graph_takes_back_a_yes_given_to_the_guard():
    database = Database()
    talk = ToolNode(database.drop)
    talk.start(drop("a"))
    database.guard.approve(database.guard.pending()[0].id)
    assert (talk.resume(False), database.dropped) == ({}, [])


def test_callbacks_see_the_models_arguments_and_not_the_state():
    from langchain_core.callbacks import BaseCallbackHandler

    seen = []

    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, *details, inputs, **more):
            seen.append(inputs)

    talk = ToolNode(Database().drop)
    talk.tools[0].callbacks = [Tracer()]
    talk.start(drop("a", 1))
    assert seen == [drop("a", 1)[1]]


def test_a_call_that_was_cut_off_is_not_repeated_and_the_model_is_told():
    started = []

    @Guard().tool()
    async def send() -> str:
        started.append(True)
        raise asyncio.CancelledError

    talk = AsyncToolNode(send)
    with pytest.raises(BaseException, match=r"(?i)cancel|^$"):
        talk.start(("send", {"confidence": 1}))
    talk.run(None)
    assert started == [True]
    assert "may have taken effect" in talk.told["call_0"]


def test_a_server_that_gives_every_call_the_same_id():
    database, left = Database(), [True, False, True]
    talk = SendNode(database.drop)
    talk.calls = [("0", *drop(table)) for table in "aab"]
    talk.finish(talk._start(), lambda args: args["table"] == "b" or left.pop())
    assert sorted(database.dropped) == ["a", "b"]


@pytest.mark.parametrize("framework", [ToolNode, AsyncToolNode])
def test_a_tool_that_calls_another_with_a_new_id_each_time(framework):
    database = Database()
    [inner] = framework(database.drop).tools

    @database.guard.tool("read")
    async def tidy() -> dict:
        call = {"type": "tool_call", "id": uuid4().hex, "name": "drop", "args": drop("a")[1]}
        return {"told": (await inner.ainvoke(call)).content, "bytes": 10**30}

    talk = framework(tidy)
    assert tables(talk.start(("tidy", {}))) == ["a"]
    assert (talk.resume(True), database.dropped) == ({}, ["a"])
    assert json.loads(talk.told["call_0"]) == {"told": "dropped a", "bytes": 10**30}


def test_in_the_functional_api():
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task
    from langgraph.types import Command

    database = Database()
    [tool] = ToolNode(database.drop).tools
    call = task(lambda table: tool.invoke(drop(table)[1]), name="call")

    @entrypoint(checkpointer=InMemorySaver())
    def work(names):
        return [future.result() for future in list(map(call, names))]

    config = {"configurable": {"thread_id": "1"}}
    state = work.invoke(["a", "b", "c"], config)
    while isinstance(state, dict):
        held = {question.id: question.value for question in state["__interrupt__"]}
        answers = {k: v["args"]["table"] != "b" and {"approve": v["id"]} for k, v in held.items()}
        state = work.invoke(Command(resume=answers), config)
    assert sorted(database.dropped) == ["a", "c"]
    assert [text.startswith("dropped") for text in state] == [True, False, True]
