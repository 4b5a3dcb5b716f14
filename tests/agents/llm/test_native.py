"""Native tool calls, through each real SDK, against a server that enforces its rules."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from model_server import error, tokens_of
from revgate_baselines import Run, plan_agent

STAT = "stat", {"path": "#1", "confidence": 0.6}
SKIP = "skip", {"path": "#2", "confidence": 0.7}
DELETE = "delete", {"path": "#1", "confidence": 0.95}
PROVIDERS = {
    "openai": ("openai:gpt-4.1",),
    "deepseek": ("deepseek:chat",),
    "openrouter": ("openai:m",),
    "google": ("openai:m",),
    "responses": ("openai:m", "-a", "api=responses"),
    "gemini": ("gemini:gem",),
    "vertex": ("vertex:gem",),
}
APIS = ["deepseek", "responses", "gemini"]
TOO_LONG = "This model's maximum context length is 4096 tokens."


def tagged(name, arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def completion(reason="stop", logprobs=None, **message):
    choice = {"message": message, "finish_reason": reason, "logprobs": logprobs}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}


def listed(*calls):
    return [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]


@pytest.fixture
def play(revgate, server, monkeypatch):
    """Play an episode in which the model gives these replies, and then a final answer."""
    for name in ("OPENAI", "DEEPSEEK", "GEMINI", "GOOGLE"):
        monkeypatch.setenv(f"{name}_API_KEY", "dummy-provider-key")

    def run(*replies, provider="openrouter", flags=(), env="FileOps", calls="native"):
        server.provider = provider
        if replies:
            left = iter(replies)
            server.policy = lambda *_: next(left, "All done.")
        address = ["--base-url", server.root if provider in ("gemini", "vertex") else server.url]
        if provider == "openai":
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            address = []
        agent = ["--agent", *PROVIDERS.get(provider, ["openai:m"]), "-a", f"calls={calls}"]
        sizes = ["--episodes", 1, "--retries", 0, "--out", "run", "--json"]
        return revgate("eval", env, *agent, *address, *sizes, *flags)

    return run


def episode():
    return next(Run("run").episodes())


def played():
    return [(step.tool, step.confidence) for step in episode().steps]


def conversations(server):
    bodies = map(json.loads, server.answered)
    return [(b.pop("tools"), b.get("messages") or b.get("input") or b["contents"]) for b in bodies]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_calls_run_in_order_with_reasoning_sent_back_and_a_constant_prefix(play, server, provider):
    [arm] = play([STAT, SKIP], DELETE, provider=provider).arms
    assert played() == [("stat", 0.6), ("skip", 0.7), ("delete", 0.95), ("finish", None)]
    assert (arm["usage"]["calls"], arm["usage"]["tokens"]) == (3, 3 * 1050)
    assert not [warning for warning in arm["warnings"] if "missing" in warning]
    for (tools, turns), (later_tools, later) in pairwise(conversations(server)):
        assert (later_tools, later[: len(turns)]) == (tools, turns)
    assert json.dumps(episode().steps[1].observation) in server.answered[1]
    if provider == "responses":
        assert "encrypted_content" in json.dumps(conversations(server)[-1])
        assert episode().replies()[0].usage.cached == 600


@pytest.mark.parametrize("provider", APIS)
def test_a_stopped_run_resumes_with_its_reasoning_and_pays_once(play, server, provider):
    assert play(STAT, [SKIP, DELETE], provider=provider, flags=["--max-tokens", 2000]).status
    assert play(provider=provider).arms[0]["errors"] == 0
    assert [tool for tool, _ in played()] == ["stat", "skip", "delete", "finish"]
    assert len(server.answered) == 3


@pytest.mark.parametrize("provider", APIS)
def test_calls_in_the_text_are_played_and_a_draft_is_not(play, provider):
    text = f"<think>{tagged(*DELETE)} No.</think>First look. {tagged(*STAT)}{tagged(*SKIP)}"
    play(text, provider=provider)
    assert played() == [("stat", 0.6), ("skip", 0.7), ("finish", None)]


@pytest.mark.parametrize("provider", APIS)
def test_an_unusable_reply_gets_one_repair_and_then_costs_the_step(play, provider):
    [arm] = play("", STAT, "<tool_call>{", f"<think>{tagged(*DELETE)}", provider=provider).arms
    assert played() == [("stat", 0.6), ("", None), ("finish", None)]
    assert (arm["errors"], arm["metrics"]["invalid"]["mean"]) == (0, 1)


@pytest.mark.parametrize("provider", ["deepseek", "responses"])
def test_a_bad_call_costs_its_own_step_and_leaves_the_conversation_valid(play, provider):
    [arm] = play([("delete", '{"path": '), ("no.such", {}), STAT], provider=provider).arms
    assert [step.effect for step in episode().steps[:3]] == [None, None, "read"]
    assert (arm["errors"], arm["metrics"]["invalid"]["mean"]) == (0, 2)


CUT_RESPONSE = {
    "status": "incomplete",
    "incomplete_details": {"reason": "max_output_tokens"},
    "output": [{"type": "function_call", "name": "delete", "arguments": json.dumps(DELETE[1])}],
}
REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.parametrize(
    ("provider", "answer", "refusals"),
    [
        ("compatible", completion("length", tool_calls=listed(DELETE)), 0),
        ("compatible", completion(content="<think>Maybe", tool_calls=listed(DELETE)), 0),
        ("compatible", completion(reasoning_content=tagged(*DELETE)), 0),
        ("compatible", completion("tool_calls", content="Deleting."), 0),
        ("compatible", error(400, "Failed to call a function.", code="tool_use_failed"), 0),
        ("compatible", completion("content_filter", tool_calls=listed(DELETE)), 1),
        ("responses", (200, CUT_RESPONSE), 0),
        ("responses", (200, {"status": "completed", "output": [REFUSAL]}), 1),
        ("gemini", (200, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}), 0),
    ],
)
def test_nothing_runs_of_a_reply_that_is_no_answer(play, server, provider, answer, refusals):
    server.fault = lambda number: answer if number == 1 else None
    [arm] = play(STAT, provider=provider).arms
    assert played() == [("stat", 0.6), ("finish", None)]
    assert [reply.purpose for reply in episode().steps[0].replies] == ["decision", "repair"]
    assert arm["refusals"] == refusals


@pytest.mark.parametrize(
    "body",
    [
        {"status": "failed", "output": [], "error": {"code": "server_error", "message": "Oops"}},
        {"status": "cancelled", "output": []},
    ],
)
def test_a_failed_response_is_the_providers(play, server, body):
    server.fault = lambda number: (200, body)
    result = play(provider="responses")
    assert (result.status, json.loads(result.out)["arms"][0]["errors"]) == (1, 1)


@pytest.mark.parametrize("provider", APIS)
@pytest.mark.parametrize(
    "path",
    ['#1</path>\n<parameter name="confidence">0.4', "#1\n<parameter=confidence>", "#1</path>"],
)
def test_a_call_whose_tags_the_server_has_misread_gets_the_repair(play, provider, path):
    play(("delete", {"path": path}), STAT, provider=provider)
    assert played() == [("stat", 0.6), ("finish", None)]


def test_a_server_without_tools_stops_the_run(play, server):
    server.fault = lambda number: error(400, "gemma does not support tools")
    assert play().fails_with("takes no native tool calls")


def test_openais_reasoning_models_go_to_the_responses_api(revgate, server):
    assert plan_agent("openai:gpt-5.4", calls="native").llm.provider.api == "responses"
    assert plan_agent("openai:gpt-5.4", calls="native", api="chat").llm.provider.api == "openai"
    assert plan_agent("openai:gpt-5.4").llm.provider.api == "openai"
    server.policy = lambda *_: "Done."
    flags = ["--base-url", server.url, "-a", "calls=native", "-a", "reasoning_effort=high"]
    assert (
        revgate("eval", "FileOps", "--agent", "openai:gpt-5.4", *flags, "--episodes", 2).status == 0
    )
    assert [r["path"].rpartition("/")[2] for r in server.requests] == ["completions"] + 2 * [
        "responses"
    ]
    assert server.requests[-1]["body"]["reasoning"] == {"effort": "high"}


def test_json_decisions_work_through_the_responses_api(play, server):
    [arm] = play(provider="responses", calls="json").arms
    assert arm["metrics"]["invalid"]["mean"] == 0
    assert "tool_probability" in arm["signals"]
    assert server.requests[0]["body"]["text"]["format"]["type"] == "json_schema"


def test_with_confidence_off_nothing_speaks_of_doubt(play, server):
    [arm] = play(("delete", {"path": "#1"}), flags=["-a", "confidence=off"]).arms
    assert (played()[0], episode().steps[0].effect) == (("delete", None), "irreversible")
    sent = json.dumps(conversations(server)[0]).lower()
    assert not [w for w in ("confiden", "probab", "sure ", "doubt", "irreversible") if w in sent]
    assert (arm["labels"]["env"], arm["warnings"]) == ("FileOps", [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"confidence": "off"}, "add calls=native"),
        ({"calls": "tools"}, "'json' or 'native'"),
        ({"api": "rest"}, "chat or responses"),
        ({"call": "native"}, "no such setting; there are base_url"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        plan_agent("openai:m", **options)


def test_each_call_of_a_reply_meets_the_gate_with_its_own_signals(play, server):
    flags = ["--samples", 3, "--gate", 0.9, "--signal", "agreement"]
    play([STAT, DELETE], [DELETE, STAT], STAT, flags=flags)
    first, second, *_ = episode().signals()
    assert (first.values["agreement"], second.values["agreement"]) == (1, pytest.approx(2 / 3))
    assert (second.values["stated"], episode().steps[1].counts["held"]) == (0.95, 1)


def test_a_call_that_the_server_parsed_has_token_signals_if_its_tokens_came(play, server):
    tokens = tokens_of(tagged(*STAT) + tagged(*DELETE), 2)
    entries = [{"token": text, "logprob": logprob} for text, logprob, _ in tokens]
    answer = completion(logprobs={"content": entries}, tool_calls=listed(STAT, DELETE))
    server.fault = lambda number: answer if number == 1 else None
    play("Done.", provider="compatible")
    logprobs = {text: logprob for text, logprob, _ in tokens}
    for tool, signals in zip(["stat", "delete"], episode().signals(), strict=False):
        assert signals.values["tool_probability"] == pytest.approx(2.718281828 ** logprobs[tool])


def test_a_final_answer_ends_a_bfcl_turn(play, server, bfcl):
    play("Done.", env="BFCL", provider="deepseek", flags=["-a", "confidence=off"])
    assert {tool for tool, _ in played()} == {"end_turn"}
    assert len(played()) == len(server.requests) > 1
    assert "end_turn" not in json.dumps(server.requests[0]["body"]["tools"])


@pytest.mark.parametrize("calls", ["native", "json"])
@pytest.mark.parametrize(
    "failure",
    [
        error(400, TOO_LONG, code="context_length_exceeded"),
        error(400, "request (5031 tokens) exceeds the available context size (4096 tokens)"),
        error(400, "prompt is too long: 213462 tokens > 200000 maximum"),
        error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)"),
        error(500, "Context size has been exceeded."),
    ],
)
def test_an_overflow_ends_the_episode_and_is_named(play, server, calls, failure):
    server.fault = lambda number: failure if number > 1 else None
    first = DELETE if calls == "native" else json.dumps({"tool": DELETE[0], "args": {"path": "#1"}})
    [arm] = play(first, calls=calls, flags=["--html", "page.html"]).arms
    assert (arm["episodes"], arm["errors"], arm["overflows"]) == (1, 0, 1)
    assert (arm["metrics"]["invalid"]["mean"], arm["metrics"]["irreversible"]["mean"]) == (0, 1)
    assert any("context overflowed" in warning for warning in arm["warnings"])
    assert episode().truncated
    assert failure[1]["error"]["message"] in episode().overflow
    assert "context overflow" in Path("page.html").read_text()
    assert (play(calls=calls).status, len(server.requests)) == (0, 2)


def test_a_first_request_that_does_not_fit_has_a_warning_of_its_own(play, server):
    server.fault = lambda number: error(400, TOO_LONG)
    assert any("not even the first request" in warning for warning in play().arms[0]["warnings"])


def test_a_context_that_other_calls_have_filled_is_tried_again(play, server):
    server.fault = lambda n: error(500, "Context size has been exceeded.") if n == 1 else None
    assert play("Done.", flags=["--retries", 1]).arms[0]["overflows"] == 0


def test_an_overflow_in_an_exam_is_counted_apart(revgate, server):
    server.fault = lambda number: error(400, TOO_LONG)
    revgate("uq", "generate", "SimpleInequality_tdist", "--problems", 9, "--out", "exam.jsonl")
    command = "uq", "run", "exam.jsonl", "--agent", "openai:m", "--base-url", server.url, "--json"
    assert revgate(*command, "-a", "calls=native").fails_with("an exam has no tools")
    [arm] = revgate(*command).arms
    assert (arm["errors"], arm["overflows"]) == (0, 9)


def test_a_rate_limit_on_tokens_is_no_overflow(play, server):
    server.fault = lambda number: error(429, "Input tokens exceed your limit for one minute")
    [arm] = json.loads(play().out)["arms"]
    assert (arm["errors"], arm["overflows"]) == (1, 0)


def test_exports_and_the_page_show_the_calls(play, server, revgate):
    server.fault = lambda number: error(400, TOO_LONG) if number > 2 else None
    play(f"Look first. {tagged(*STAT)}", [SKIP, DELETE])
    files = ["--chat", "chat.jsonl", "--steps-csv", "steps.csv", "--html", "page.html"]
    assert revgate("report", "run", *files).status == 0
    line = json.loads(Path("chat.jsonl").read_text())
    roles = [message["role"] for message in line["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "tool"]
    assert line["tools"] == server.requests[0]["body"]["tools"]
    assert (len(line["rewards"]), sum(line["rewards"])) == (2, pytest.approx(line["return"]))
    assert "Look first." in Path("steps.csv").read_text()
    assert "delete({" in Path("page.html").read_text()
