"""A guarded tool takes and returns what the plain tool would."""

import json
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated, Any

import pytest
from pydantic import Field

from conversations import ALL, AsyncToolNode, OpenAIAgents, PydanticAI, ToolNode
from revgate_agents import Gate, Guard
from revgate_agents.actors.tool_calls import accepted_name
from revgate_agents.confidence.signals import register_signal, unregister_signal
from revgate_agents.frameworks.offers import Offer

each_framework = pytest.mark.parametrize("framework", [OpenAIAgents, PydanticAI, ToolNode])


def told(talk, name, **args):
    assert talk.start((name, {"confidence": 1} | args)) == {}
    return talk.told["call_0"]


def purge(
    table: Annotated[str, Field(min_length=1, description="The table.")],
    everything: bool = Field(default=False),
    rows: int = Field(default=10, le=100),
    keep: list[int] = Field(default_factory=list),  # noqa: B008
    since: str | None = Field(None, alias="from"),
    why: str = Field(description="The reason."),
):
    return repr((table, everything, rows, keep, since, why))


@each_framework
def test_a_field_gives_its_default_limits_and_alias(framework):
    talk = framework(Guard().tool()(purge))
    assert told(talk, "purge", table="t", why="old") == "('t', False, 10, [], None, 'old')"
    assert "'2024'" in told(talk, "purge", table="t", why="old", **{"from": "2024"})
    problems = told(talk, "purge", table="", rows=5000)
    assert all(f"{name}: " in problems for name in ("table", "rows", "why"))


@each_framework
def test_a_tool_with_its_own_schema_keeps_text_and_answers_wrong_arguments(framework):
    schema = {"properties": {"year": {"type": ["string", "null"]}}}
    talk = framework(Guard().tool(schema=schema, name="find")(lambda year: repr(year)))
    assert told(talk, "find", year="2024") == "'2024'"
    assert "missing a required argument: 'year'" in told(talk, "find", yaer="2024")


def test_a_fields_description_and_limits_are_offered():
    schema = Offer(Guard().tool()(purge)).schema
    assert schema["required"] == ["table", "why", "confidence"]
    assert schema["properties"]["rows"].items() >= {"default": 10, "maximum": 100}.items()
    assert schema["properties"]["why"]["description"] == "The reason."


def context_hint(framework):
    """Return the annotation of a framework's context, and how to get the user's data from it."""
    if framework is OpenAIAgents:
        from agents import RunContextWrapper

        return RunContextWrapper[Any], lambda context: context.context
    if framework is PydanticAI:
        from pydantic_ai import RunContext

        return RunContext[Any], lambda context: context.deps
    from langchain.tools import ToolRuntime

    return ToolRuntime, lambda runtime: runtime.context


@pytest.mark.parametrize("framework", ALL)
def test_the_framework_fills_its_context_which_model_and_log_never_see(framework):
    hint, data_of = context_hint(framework)
    guard = Guard(log="audit.jsonl")

    @guard.tool(stakes=lambda whose: len(data_of(whose)))
    def close(whose: hint, reason: str) -> str:
        return f"closed {data_of(whose)['user']}: {reason}"

    data = {"user": "secret-name"} | ({} if framework is OpenAIAgents else {"x": threading.Lock()})
    talk = framework(close, context=data)
    assert list(Offer(close, talk.adapter).schema["properties"]) == ["reason", "confidence"]
    questions = talk.start(("close", {"reason": "moved", "confidence": 0.1}))
    assert [held.args for held in guard.pending()] == [{"reason": "moved"}]
    talk.finish(questions, True)
    assert talk.told["call_0"] == "closed secret-name: moved"
    assert "secret-name" not in Path("audit.jsonl").read_text()
    assert "forged" not in told(talk, "close", reason="x", whose={"user": "forged"})


@each_framework
def test_an_approval_for_one_user_does_not_serve_another(framework):
    hint, data_of = context_hint(framework)
    guard, closed = Guard(), []

    @guard.tool()
    def close(whose: hint):
        closed.append(data_of(whose)["user"])

    ann, bob = (framework(close, context={"user": name}) for name in ("ann", "bob"))
    questions = ann.start(("close", {"confidence": 0.1}))
    guard.approve(guard.pending()[0].id)
    assert bob.start(("close", {"confidence": 0.1}))
    ann.finish(questions, True)
    assert closed == ["ann"]


@pytest.mark.parametrize("framework", [ToolNode, AsyncToolNode])
def test_all_that_langgraph_injects(framework):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.prebuilt import InjectedState, InjectedStore
    from langgraph.store.base import BaseStore
    from langgraph.store.memory import InMemoryStore
    from langgraph.types import Command

    @Guard().tool()
    def note(
        state: Annotated[dict, InjectedState],
        messages: Annotated[list, InjectedState("messages")],
        store: Annotated[BaseStore, InjectedStore()],
        call_id: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
        absent: Annotated[str, InjectedState("absent")] = "default",
    ):
        is_thread = config["configurable"]["thread_id"] == talk.thread
        facts = [list(state), len(messages), type(store).__name__, is_thread, absent]
        return Command(update={"messages": [ToolMessage(json.dumps(facts), tool_call_id=call_id)]})

    talk = framework(note)
    talk.graph = talk.build(talk.saver)
    talk.graph.store = InMemoryStore()
    offered = convert_to_openai_tool(talk.tools[0])["function"]["parameters"]
    assert list(offered["properties"]) == ["confidence"]
    forged = {"absent": "forged", "call_id": "forged", "config": {}}
    talk.start(("note", {"confidence": 1} | forged))
    assert json.loads(talk.told["call_0"]) == [["messages"], 2, "InMemoryStore", True, "default"]


def test_a_parameter_that_nobody_can_fill_is_refused_by_name():
    def query(connection: sqlite3.Connection): ...

    def close(whose: context_hint(OpenAIAgents)[0]): ...

    for function, name in [(query, "connection"), (close, "whose")]:
        with pytest.raises(TypeError, match=f"parameter {name} "):
            ToolNode(Guard().tool()(function))


@each_framework
def test_data_is_returned_as_the_framework_would_return_it(framework):
    talk = framework(Guard().tool(name="count")(lambda: {"rows": None}))
    expected = "{'rows': None}" if framework is OpenAIAgents else '{"rows":null}'
    assert told(talk, "count").replace(" ", "") == expected.replace(" ", "")


def test_the_agents_sdk_tells_the_model_of_an_exception_unless_asked_not_to():
    import agents

    failing = Guard().tool(name="divide")(lambda: 1 / 0)
    assert "error occurred" in told(OpenAIAgents(failing), "divide")
    with pytest.raises(agents.UserError):
        told(OpenAIAgents(failing, failure_error_function=None), "divide")


def test_a_langgraph_tool_can_be_called_outside_a_graph():
    [tool] = ToolNode(Guard().tool(name="send")(lambda: "sent")).tools
    assert tool.invoke({"confidence": 0.1}).endswith("A person can approve it.")


def test_names_that_providers_refuse_are_replaced_and_stay_apart():
    names = ["a.b", "a/b", "a_b", "x" * 80, "x" * 81, "größe", "3d", "ok\n"]
    accepted = list(map(accepted_name, names))
    assert len(set(accepted)) == len(names)
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in accepted)
    assert accepted[2] == "a_b"


@each_framework
def test_a_signal_of_the_users_reaches_the_gate(framework):
    def talk_with(signal, **options):
        send = Guard(Gate(signal=signal)).tool(name="send")(lambda to: "sent")
        return framework(send, **options)

    register_signal("is_internal", lambda context: float(context.move.args["to"] == "ops"))
    try:
        given = talk_with(
            "agreement", signals=lambda _, args: {"agreement": 1.0 * (args["to"] == "ops")}
        )
        for talk in (talk_with("is_internal"), given):
            assert told(talk, "send", to="ops", confidence=0) == "sent"
            assert talk.start(("send", {"to": "press", "confidence": 1}))
    finally:
        unregister_signal("is_internal")


@pytest.mark.parametrize("own", ["agents/__init__.py", "agents.py"])
@pytest.mark.slow
def test_a_users_own_package_named_agents_is_named_as_the_cause(own):
    Path("agents").mkdir()
    for file in (own, "agents/run.py"):
        Path(file).touch()
    program = [sys.executable, "-c", "import revgate_agents.frameworks.openai_agents"]
    advice = subprocess.run(program, capture_output=True, text=True).stderr.splitlines()[-1]
    assert f"{Path(own.partition('/')[0]).resolve()} hides the installed package agents" in advice
    assert "pip install" not in advice
