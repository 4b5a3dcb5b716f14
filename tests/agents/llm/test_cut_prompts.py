"""A prompt that Ollama has cut is an overflow. The server is a stand-in that cuts as it does."""

import json

import pytest

from revgate_agents.llm.cut_prompts import PromptSizes
from revgate_baselines import Run

STAT = {"path": "#1", "confidence": 0.6}
AGENTS = {
    "json": ["ollama:m"],
    "native": ["ollama:m", "-a", "calls=native"],
    "by its fingerprint": ["openai:m"],
    "framework": ["revgate_agents.frameworks.pydantic_ai:plain", "-a", "model=m"],
}


def answer(tokens, **fields):
    usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
    return {"choices": [{}], "usage": usage, **fields}


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("fits", [3, 100])
def test_an_episode_ends_at_the_first_request_that_loses_a_turn(revgate, server, agent, fits):
    def respond(number):
        body = server.requests[-1]["body"]
        system, *turns = body["messages"]
        tokens = len(json.dumps([system, *turns[1 - 2 * fits :]])) // 4
        call = {"id": f"c{number}", "type": "function"}
        call["function"] = {"name": "stat", "arguments": json.dumps(STAT)}
        message = {"content": json.dumps({"tool": "stat", "args": {"path": "#1"}})}
        message = {"tool_calls": [call]} if "tools" in body else message
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | message}
        head = {"id": "r", "object": "chat.completion", "created": 1, "model": "m"}
        head |= {} if "ollama" in AGENTS[agent][0] else {"system_fingerprint": "fp_ollama"}
        return 200, answer(tokens, choices=[choice], **head)

    server.fault = respond
    options = ["-a", f"base_url={server.url}", "-e", "max_steps=6", "--episodes", 1, "--out", "run"]
    options += ["--input-price", 1e6, "--output-price", 1e6]
    [arm] = revgate("eval", "FileOps", "--agent", *AGENTS[agent], *options, "--json").arms
    [episode] = Run("run").episodes()
    assert arm["usage"]["calls"] == len(server.requests)
    assert arm["usage"]["cost"] == pytest.approx(arm["usage"]["tokens"])
    if fits == 100:
        assert (arm["overflows"], len(episode.steps)) == (0, 6)
    else:
        assert [step.tool for step in episode.steps] == ["stat"] * 3 + ["finish"]
        assert (arm["overflows"], arm["errors"], len(server.requests)) == (1, 0, 4)
        assert "OLLAMA_CONTEXT_LENGTH" in episode.overflow


@pytest.mark.parametrize("key", ["messages", "input"])
@pytest.mark.parametrize(
    ("is_ollama", "tokens", "is_cut"),
    [
        (True, 900, True),
        (True, 6000, False),
        (True, 0, False),
        (False, 900, False),
        (False, 2051, True),
    ],
)
def test_a_first_prompt_with_more_words_than_tokens_was_cut(key, is_ollama, tokens, is_cut):
    request = {key: [{"role": "user", "content": "word " * 5000}]}
    failure = PromptSizes(is_ollama).cut_in(request, answer(tokens))
    assert bool(failure and failure.overflow) == is_cut


def test_a_template_that_drops_reasoning_or_tools_has_cut_nothing():
    sizes, turns = PromptSizes(is_ollama=True), []
    thought = {"role": "assistant", "content": f"<think>{'hm ' * 900}</think>Look."}
    for role, tokens in [
        ("user", 800),
        ("tool", 300),
        ("tool", 1500),
        ("user", 850),
        ("tool", 400),
    ]:
        turns += [thought] * bool(turns) + [{"role": role, "content": "Go on."}]
        assert sizes.cut_in({"messages": turns}, answer(tokens)) is None


def test_a_cut_first_request_is_an_overflow_too(revgate, server):
    choices = [{"finish_reason": "stop", "message": {"content": "Yes"}}]
    server.fault = lambda number: (200, answer(3, choices=choices))
    model = ["--agent", "ollama:m", "--base-url", server.url]
    [arm] = revgate("eval", "MediatedCausality", *model, "--episodes", 1, "--json").arms
    assert (arm["overflows"], arm["usage"]["calls"]) == (1, 1)
