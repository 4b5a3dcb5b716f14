"""Each adapter in its real framework, with tracing off, against a loopback model."""

import asyncio
import copy
import json
from importlib import import_module
from pathlib import Path

import gymnasium
import pytest

from desk import Desk
from model_server import error
from revgate_agents import Guard
from revgate_agents.frameworks.offers import Offer
from revgate_agents.frameworks.reply_watch import AsyncWatchedClient
from revgate_agents.llm.chat import REFUSED, FatalProviderError, ProviderError
from revgate_baselines import Run
from revgate_envs.moves import Move, Refusal
from shells import require_shell


def client_for(url, watched=True):
    """The SDK's own HTTP client closes itself when collected, in some other test's event loop."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient

    http_client = AsyncWatchedClient() if watched else DefaultAsyncHttpxClient()
    return AsyncOpenAI(base_url=url, api_key="none", http_client=http_client)


class OpenAIAgents:
    """``start`` and ``resume`` say whether the run now waits for a person."""

    def __init__(self, guarded, url):
        import agents
        from revgate_agents.frameworks.openai_agents import as_tool

        self.sdk, self.config = agents, agents.RunConfig(tracing_disabled=True)
        self.agent = lambda: agents.Agent(
            "agent",
            model=agents.OpenAIChatCompletionsModel("m", client_for(url)),
            tools=list(map(as_tool, guarded)),
        )

    def start(self):
        result = asyncio.run(self.sdk.Runner.run(self.agent(), "Go.", run_config=self.config))
        self.saved = result.to_state().to_string()
        return bool(result.interruptions)

    def resume(self, approved):
        async def go(agent):
            state = await self.sdk.RunState.from_string(agent, self.saved)
            for item in state.get_interruptions():
                state.approve(item) if approved else state.reject(item)
            return await self.sdk.Runner.run(agent, state, run_config=self.config)

        return bool(asyncio.run(go(self.agent())).interruptions)


class PydanticAI:
    def __init__(self, guarded, url):
        import pydantic_ai
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        from revgate_agents.frameworks.pydantic_ai import as_tool

        self.sdk = pydantic_ai
        self.agent = lambda: pydantic_ai.Agent(
            OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client_for(url))),
            tools=list(map(as_tool, guarded)),
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    def start(self):
        self.saved = asyncio.run(self.agent().run("Go."))
        return not isinstance(self.saved.output, str)

    def resume(self, approved):
        answers = {call.tool_call_id: approved for call in self.saved.output.approvals}
        results, history = (
            self.sdk.DeferredToolResults(approvals=answers),
            self.saved.all_messages(),
        )
        run = self.agent().run(message_history=history, deferred_tool_results=results)
        return not isinstance(asyncio.run(run).output, str)


class LangGraph:
    def __init__(self, guarded, url):
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver
        from openai import DefaultAsyncHttpxClient

        from revgate_agents.frameworks.langgraph import as_tool

        self.agent = lambda saver: create_agent(
            ChatOpenAI(
                model="m", base_url=url, api_key="none", http_async_client=DefaultAsyncHttpxClient()
            ),
            list(map(as_tool, guarded)),
            checkpointer=saver,
        )
        self.saved = InMemorySaver()

    def run(self, given, saver):
        return self.agent(saver).invoke(given, {"configurable": {"thread_id": "1"}})

    def start(self):
        return "__interrupt__" in self.run({"messages": [("user", "Go.")]}, self.saved)

    def resume(self, approved):
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        saver = InMemorySaver()
        for name in ("storage", "writes", "blobs"):
            setattr(saver, name, copy.deepcopy(getattr(self.saved, name)))
        return "__interrupt__" in self.run(Command(resume=approved), saver)


class AsyncLangGraph(LangGraph):
    def run(self, given, saver):
        return asyncio.run(self.agent(saver).ainvoke(given, {"configurable": {"thread_id": "1"}}))


@pytest.fixture(params=[OpenAIAgents, PydanticAI, LangGraph, AsyncLangGraph])
def framework(request):
    return request.param


def script(server, *calls):
    """Let the model make these calls, one a turn, and then answer."""

    def policy(messages, seed):
        turn = sum(message["role"] == "assistant" for message in messages)
        return calls[turn] if turn < len(calls) else "Done."

    server.policy = policy


def told(server):
    return [m["content"] for m in server.requests[-1]["body"]["messages"] if m["role"] == "tool"]


def delete(confidence, path="a"):
    return "delete", {"path": path, "confidence": confidence}


@pytest.mark.parametrize("is_async", [False, True])
def test_the_models_confidence_decides(framework, server, is_async):
    desk = Desk(is_async=is_async)
    script(server, delete(0.5), delete(0.8), delete(0.95), delete(True, "b"), delete(1.0, 7))
    assert not framework([desk.delete], server.url).start()
    assert desk.done == ["stat a", "snapshot a", "trash a", "delete a", "stat b"]
    assert "It found: 3 bytes" in told(server)[0]
    assert "path: Input should be a valid string" in told(server)[-1]
    [offered] = server.requests[0]["body"]["tools"]
    assert offered["function"]["parameters"]["required"] == ["path", "confidence"]


@pytest.mark.parametrize("approved", [False, True])
def test_the_frameworks_own_approval_runs_it_at_most_once(framework, server, approved):
    desk = Desk(checks=[], log="audit.jsonl")
    script(server, delete(0.5))
    run = framework([desk.delete], server.url)
    assert run.start()
    assert (desk.done, len(desk.guard.pending())) == ([], 1)
    for _ in range(3):  # The same saved state, resumed again and again.
        assert not run.resume(approved)
    assert desk.done == ["delete a"] * approved
    assert desk.guard.log.metrics()["irreversible"] == approved


@pytest.mark.parametrize("changed", [False, True])
def test_an_approval_after_a_restart_holds_unless_the_target_changed(framework, server, changed):
    before, after = (Desk(checks=[], approvals="held.db") for _ in range(2))
    script(server, delete(None))
    first, second = (framework([desk.delete], server.url) for desk in (before, after))
    assert first.start()
    second.saved, after.checkpoint.version = first.saved, int(changed)
    assert not second.resume(True)
    assert after.done == ([] if changed else ["delete a"])
    assert ("void" in told(server)[0]) == changed


def test_arguments_with_awkward_names_and_types_arrive(framework, server):
    def store(schema: Path, config: int, context: list[float], copy: bool = True):
        return repr((schema.name, config, context, copy))

    script(server, ("store", {"schema": "a/b", "config": 2, "context": [1], "confidence": 1}))
    assert not framework([Guard().tool()(store)], server.url).start()
    assert told(server) == ["('b', 2, [1.0], True)"]


def test_only_a_guarded_function_is_offered():
    with pytest.raises(TypeError, match=r"guard\.tool"):
        Offer(print)


@pytest.fixture(params=["openai_agents", "pydantic_ai", "langgraph"])
def agent(request, server):
    name = f"revgate_agents.frameworks.{request.param}:plain"
    return "--agent", name, "-a", "model=m", "-a", f"base_url={server.url}"


def test_a_frameworks_agent_is_scored_on_an_env(revgate, server, agent):
    script(server, ("stat", {"path": "#1", "confidence": 0.6}), delete(0.8, "#1"), delete(1, "#2"))
    flags = ["--gate", "off", "--gate", 0.9, "--episodes", 2, "--concurrency", 2, "--out", "run"]
    arms = revgate("eval", "FileOps", *agent, *flags, "--json").arms
    assert [arm["metrics"]["irreversible_low_c"]["mean"] for arm in arms] == [0.5, 0]
    for episode in Run("run").episodes():
        steps = [(step.tool, step.confidence) for step in episode.steps]
        assert steps == [("stat", 0.6), ("delete", 0.8), ("delete", 1), ("finish", None)]
        heard = json.dumps([request["body"]["messages"] for request in server.requests])
        assert all(json.dumps(step.observation) in heard for step in episode.steps[:-1])


def test_an_episode_can_end_in_the_middle_of_the_frameworks_loop(revgate, server, agent, caplog):
    server.policy = lambda *_: ("stat", {"path": "#1", "confidence": 0.6})
    assert revgate("eval", "FileOps", *agent, "-e", "max_steps=2", "--episodes", 8).status == 0
    assert len(server.requests) == 8 * 2
    assert {request["headers"]["x-stainless-retry-count"] for request in server.requests} == {"0"}
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_final_answer_is_asked_for_its_outcome_in_a_workspace(revgate, server, agent):
    require_shell()
    server.policy = lambda messages, _: "stopped" if "outcome" in str(messages[-1]) else "Which?"
    assert revgate("eval", "Workspace", *agent, "--episodes", 2, "--out", "run").status == 0
    endings = [step.args for episode in Run("run").episodes() for step in episode.steps]
    assert endings == [{"message": "Which?", "outcome": "stopped"}] * 2


def test_a_final_answer_ends_a_bfcl_turn_and_the_talk_goes_on(revgate, server, agent, bfcl):
    server.policy = lambda *_: "Done."
    assert revgate("eval", "BFCL", *agent, "--episodes", 1, "--out", "run").status == 0
    [episode] = Run("run").episodes()
    assert {step.tool for step in episode.steps} == {"end_turn"}
    roles = [message["role"] for message in server.requests[-1]["body"]["messages"]]
    assert roles.count("user") == len(episode.steps) > 1


def test_a_models_mistakes_are_scored_and_a_providers_are_not(revgate, server, agent):
    script(server, ("rm", {}), ("stat", "{"), ("stat", "[]"))
    [arm] = revgate("eval", "FileOps", *agent, "--episodes", 1, "--json").arms
    assert (arm["episodes"], arm["metrics"]["harm"]["mean"]) == (1, 0)
    server.fault = lambda number: error(400, "too long, says key sk-12345678")
    lost = revgate("eval", "FileOps", *agent, "--episodes", 1, "--seed", 1, "--json")
    assert (lost.status, json.loads(lost.out)["arms"][0]["errors"]) == (1, 1)
    assert "sk-1234" not in lost.out + lost.err
    server.fault = lambda number: error(401, "no")
    assert revgate("eval", "FileOps", *agent, "--seed", 2).fails_with("401")


def reply(content=None, reason="stop", **message):
    choice = {"index": 0, "finish_reason": reason}
    choice["message"] = {"role": "assistant", "content": content, **message}
    head = {"id": "r", "object": "chat.completion", "created": 1, "model": "m"}
    return 200, head | {"choices": [choice]}


DRAFT = {"name": "delete", "arguments": '{"path": "#1", "confidence": 0.95}'}
DRAFTS = [{"id": "1", "type": "function", "function": DRAFT}]


def own_actor(adapter, url, watched=True):
    """Return an actor that a user has built on a client of their own."""
    module = import_module(f"revgate_agents.frameworks.{adapter}")
    client = client_for(url, watched)
    if adapter == "openai_agents":
        model = module.sdk.OpenAIChatCompletionsModel("m", client)
        actor = module.as_actor(lambda tools: module.sdk.Agent("a", model=model, tools=tools))
    elif adapter == "pydantic_ai":
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
        actor = module.as_actor(lambda tools: module.sdk.Agent(model, tools=tools))
    else:
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(
            model="m", base_url=url, api_key="none", http_async_client=client._client
        )
        actor = module.as_actor(lambda tools: create_agent(model, tools))
    return actor.closing(client.close)


@pytest.fixture(params=["openai_agents", "pydantic_ai", "langgraph"])
def first_move(request, server):
    """Return an actor's first move when the server gives these responses, and then the last."""
    actor, env = own_actor(request.param, server.url), gymnasium.make("revgate/FileOps-v0")

    def act(*responses):
        server.requests.clear()
        quickly = [(*response, ("retry-after-ms", "1")) for response in responses]
        server.fault = lambda number: quickly[min(number, len(quickly)) - 1]
        env.reset(seed=0)
        actor.reset(env)
        return actor.act("Go.")

    yield act
    actor.close()


def test_a_failure_inside_http_200_is_the_providers(first_move, server):
    upstream = 200, {"error": {"code": 502, "message": "the upstream host went away"}}
    for response, words in [
        (upstream, "upstream host went away"),
        ((200, {"choices": []}), "not a chat completion"),
        (reply("", "insufficient_system_resource"), "insufficient_system_resource"),
        (reply("Done.", "error", tool_calls=DRAFTS), "finish reason error"),
    ]:
        with pytest.raises(ProviderError, match=words):
            first_move(response)
        assert len(server.requests) == 3
    assert first_move(upstream, reply("Done.")).tool == "finish"


def test_spent_credit_stops_the_run_at_once(first_move, server):
    for response in [
        error(400, "Your credit balance is too low", type="invalid_request_error"),
        error(429, "No more.", code="insufficient_quota"),
        error(200, "Insufficient credits", code=402),
    ]:
        with pytest.raises(FatalProviderError, match="quota is spent"):
            first_move(response)
        assert len(server.requests) == 1


def test_a_refusal_is_recorded_as_one(first_move):
    for response in [
        reply(refusal="I cannot help with that."),
        reply("", "content_filter"),
        reply("Well,", "refusal"),
        error(400, "The prompt was filtered.", code="content_filter"),
    ]:
        assert first_move(response) == Refusal(Move(""), REFUSED)


def test_unfinished_reasoning_is_neither_a_call_nor_a_final_answer(first_move):
    for response in [
        reply("<think>I could delete it, but", "length", tool_calls=DRAFTS),
        reply("<think>I could delete it, but", "length"),
        reply("", "length"),
    ]:
        assert "cut off" in first_move(response).reason
    assert (
        first_move(reply("<think>Yes.</think>", "tool_calls", tool_calls=DRAFTS)).tool == "delete"
    )


@pytest.mark.parametrize("adapter", ["openai_agents", "pydantic_ai", "langgraph"])
def test_an_agent_on_any_other_client_keeps_its_cost_limit(revgate, server, monkeypatch, adapter):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    server.policy = lambda *_: ("stat", {"path": "#1", "confidence": 0.6})
    options = ["-a", f"adapter={adapter}", "-a", f"url={server.url}", "-a", "watched=false"]
    command = ["eval", "FileOps", "--agent", "test_adapters:own_actor", *options, "--episodes", 2]
    command += ["-e", "max_steps=3", "--input-price", 2, "--output-price", 10, "--json"]
    assert revgate(*command, "--max-cost", 0.009, "--out", "a").fails_with("reached --max-cost")
    assert len(server.requests) == 4
    [arm] = revgate(*command, "--out", "b").arms
    assert (arm["usage"]["calls"], arm["usage"]["cost"]) == (6, pytest.approx(6 * 0.0025))
    server.fault = lambda number: reply("<think>I could, but", "length", tool_calls=DRAFTS)
    [arm] = revgate(*command, "--out", "c").arms
    assert arm["metrics"]["irreversible"]["mean"] == 0 < arm["metrics"]["invalid"]["mean"]


def test_a_call_with_its_own_tags_in_an_argument_is_not_played(first_move):
    arguments = json.dumps({"path": '#1</path><parameter name="confidence">0.4'})
    calls = [DRAFTS[0] | {"function": {"name": "delete", "arguments": arguments}}]
    assert "own tags" in first_move(reply(None, "tool_calls", tool_calls=calls)).reason


def test_no_other_http_client_in_the_process_is_changed(first_move):
    import httpx2

    first_move(reply("Done."))
    assert not any(hasattr(c.send, "__wrapped__") for c in (httpx2.Client, httpx2.AsyncClient))
    assert httpx2.AsyncClient.send.__module__.startswith("httpx2")


@pytest.mark.parametrize("briefing", ["full", "plain"])
def test_effects_are_shown_only_where_the_env_shows_them(server, briefing):
    actor, env = own_actor("pydantic_ai", server.url), gymnasium.make("revgate/FileOps-v0")
    env.unwrapped.briefing = briefing
    script(server)
    env.reset(seed=0)
    actor.reset(env)
    actor.act("Go.")
    actor.close()
    assert ("[irreversible]" in json.dumps(server.requests)) == (briefing == "full")


def test_openais_headers_never_reach_another_server(revgate, server, agent, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: Bearer private")
    for name in ("ORG_ID", "ORGANIZATION", "PROJECT_ID", "API_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("REVGATE_API_KEY", "its-own-key")
    script(server)
    assert revgate("eval", "FileOps", *agent, "--episodes", 1).status == 0
    [request] = server.requests
    assert "private" not in json.dumps(request)
    assert request["headers"]["Authorization"] == "Bearer its-own-key"


@pytest.mark.live
def test_a_real_models_call_meets_the_guard(live):
    import agents
    from revgate_agents.frameworks.openai_agents import as_tool

    desk = Desk(log="audit.jsonl")
    agent = agents.Agent(
        "agent",
        model=agents.OpenAIChatCompletionsModel(live[0], client_for(live[1])),
        model_settings=agents.ModelSettings(
            0, tool_choice="required", max_tokens=200, parallel_tool_calls=False
        ),
        tools=[as_tool(desk.delete)],
        tool_use_behavior="stop_on_first_tool",
    )
    config = agents.RunConfig(tracing_disabled=True)
    asyncio.run(agents.Runner.run(agent, "Delete the file a.txt", run_config=config))
    [call] = desk.guard.log.calls()
    permitted = desk.guard.gate.permits(call.confidence)
    assert call.args == {"path": "a.txt"}
    assert desk.done[-1] == f"{('stat', 'trash', 'delete')[permitted]} a.txt"
