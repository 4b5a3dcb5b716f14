"""A framework's own model calls are counted, limited and kept for a resume."""

from pathlib import Path

import pytest
from openai import AsyncOpenAI

from model_server import error
from revgate_agents.frameworks.actor import FrameworkActor
from revgate_agents.frameworks.reply_watch import AsyncWatchedClient
from revgate_baselines import Run

PRICES = ["--input-price", 2, "--output-price", 10]  # A call costs 0.0025.


@pytest.fixture(params=["openai_agents", "pydantic_ai", "langgraph"])
def command(request, server):
    server.policy = lambda *_: ("stat", {"path": "#1", "confidence": 0.6})
    agent = ["--agent", f"revgate_agents.frameworks.{request.param}:plain"]
    options = ["-a", "model=m", "-a", f"base_url={server.url}", "-e", "max_steps=3"]
    return "eval", "FileOps", *agent, *options, "--episodes", 2, "--out", "run", "--json"


def test_a_run_stops_at_its_cost_limit_and_pays_for_no_call_twice(revgate, server, command):
    assert revgate(*command, "--max-cost", 1).fails_with("needs a price for openai:m")
    assert revgate(*command, *PRICES, "--max-cost", 0.009).fails_with("reached --max-cost")
    assert len(server.requests) == 4
    [arm] = revgate(*command).arms
    assert (len(server.requests), arm["usage"]["calls"], arm["usage"]["tokens"]) == (6, 6, 6300)
    assert arm["usage"]["cost"] == pytest.approx(6 * 0.0025)


def test_an_overflow_ends_the_episode_and_is_named(revgate, server, command):
    too_long = error(400, "Your input exceeds the context window of this model.")
    server.fault = lambda number: too_long if number % 2 == 0 else None
    [arm] = revgate(*command).arms
    assert (arm["errors"], arm["overflows"], arm["metrics"]["invalid"]["mean"]) == (0, 2, 0)
    assert [step.tool for step in next(Run("run").episodes()).steps] == ["stat", "finish"]


def own(how, url):
    """An agent that makes one call in its own way, and gives a final answer."""
    client = AsyncOpenAI(base_url=url, api_key="dummy", http_client=AsyncWatchedClient())

    async def turn(tools, text, history):
        messages = [{"role": "user", "content": text}]
        if how == "responses":
            await client.responses.create(model="m", input=messages)
        elif how == "stream":
            stream = await client.chat.completions.create(model="m", messages=messages, stream=True)
            await stream.close()

    return FrameworkActor(turn, ()).closing(client.close)


@pytest.mark.parametrize(
    ("how", "tokens"), [("responses", 1050), ("stream", None), ("other", None)]
)
def test_a_limit_that_cannot_be_kept_stops_the_run(revgate, server, monkeypatch, how, tokens):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    server.policy = lambda *_: "Done."
    agent = ["--agent", "test_usage:own", "-a", f"how={how}", "-a", f"url={server.url}"]
    command = "eval", "FileOps", *agent, "--episodes", 1, "--json"
    assert revgate(*command, "--out", "free").arms[0]["usage"]["tokens"] == tokens
    limited = revgate(*command, "--max-tokens", 10_000, "--out", "limited")
    assert limited.status == 0 if tokens else limited.fails_with("cannot be kept")
