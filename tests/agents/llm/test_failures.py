"""A provider's failures, refusals and rejected settings, through the real SDKs."""

import pytest

from model_server import error
from revgate_agents.llm.chat import FatalProviderError, ProviderError, Request, Sampling
from revgate_agents.llm.chat_completions import read_completion
from revgate_agents.llm.client import Client
from revgate_agents.llm.providers import choose_provider, load_providers
from revgate_agents.llm.signals import compute_signals

CALL = '{"rationale": "Done.", "call": {"finish": {}}, "confidence": 0.9}'
HELLO = Request(({"role": "user", "content": "Hi"},), None, 1, "decision")


class Waits(list):
    """Stands in for the stop event, and notes each wait."""

    wait = list.append

    def __bool__(self):
        return True


@pytest.fixture
def connect(server, monkeypatch):
    for name in ("GOOGLE_API_KEY", "DEEPSEEK_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "dummy-secret-key")
    server.policy, server.waits = lambda *_: CALL, Waits()

    def call(name="openai", retries=2, **sampling):
        url = server.root if name == "vertex" else server.url
        provider = choose_provider(name, url, load_providers())
        return Client(
            f"{name}:m", provider, Sampling(**sampling), retries=retries, stop=server.waits
        )

    return call


def completion(content=CALL, reason="stop", message=None, **choice):
    message = {"role": "assistant", "content": content} | (message or {})
    return 200, {"choices": [{"message": message, "finish_reason": reason} | choice]}


def candidate(reason, **fields):
    content = {"parts": [{"text": CALL}]}
    return 200, {"candidates": [{"content": content, "finishReason": reason} | fields]}


@pytest.mark.parametrize(
    ("provider", "response", "words"),
    [
        ("openai", error(200, "Upstream gone", code=502), "Upstream gone"),
        ("openai", (200, {"error": "Model is loading"}), "Model is loading"),
        ("openai", (200, {"object": "error", "message": "Engine dead"}), "Engine dead"),
        ("openai", completion(error={"message": "Slow down", "code": "429"}), "Slow down"),
        ("openai", completion(reason="error"), "finish reason error"),
        ("openai", completion(reason="aborted"), "aborted"),
        ("openai", completion(reason="insufficient_system_resource"), "system_resource"),
        ("openai", completion("", None), "empty"),
        ("vertex", error(200, "Overloaded", code=503), "Overloaded"),
        ("vertex", candidate("OTHER", finishMessage="Backend lost"), "Backend lost"),
    ],
)
def test_a_failure_inside_200_is_retried_and_quoted(connect, server, provider, response, words):
    chat = connect(provider)
    server.fault = lambda number: response if number <= 4 else None
    with pytest.raises(ProviderError, match=words):
        chat.complete(HELLO)
    assert len(server.requests) == 3
    assert chat.complete(HELLO).content == CALL


@pytest.mark.parametrize("provider", ["openai", "vertex"])
@pytest.mark.parametrize("body", ["<html>Sign in</html>", "", {"choices": [], "candidates": []}])
def test_a_200_without_a_reply_loses_the_episode_once_the_server_has_worked(
    connect, server, provider, body
):
    chat = connect(provider)
    chat.complete(HELLO)
    server.fault = lambda number: (200, body)
    with pytest.raises(ProviderError, match="not a chat completion"):
        chat.complete(HELLO)


def test_a_lasting_rejection_inside_200_is_not_retried(connect, server):
    server.fault = lambda number: error(200, "Too many tokens", code="context_length_exceeded")
    with pytest.raises(ProviderError, match="Too many tokens"):
        connect().complete(HELLO)
    assert len(server.requests) == 1


def quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "37.5s"}]
    said = "You exceeded your current quota, please check your plan and billing details."
    return error(429, said, code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", error(429, "No", code="credit_balance_exhausted")),
        ("openai", error(429, "No", code="project_spend_limit_exceeded")),
        ("openai", error(429, "No", code="organization_usage_limit_exceeded")),
        ("openai", error(429, "No", type="billing_not_active")),
        ("openai", error(200, "No", code=402)),
        ("openai", error(403, "Your team has used all available credits")),
        ("anthropic", error(400, "You have reached your specified workspace API usage limits.")),
        ("vertex", error(429, "Your prepayment credits are depleted.", code=429)),
        ("vertex", quota("GenerateRequestsPerDayPerProjectPerModel")),
    ],
)
def test_spent_credit_stops_the_run_at_once(connect, server, provider, response):
    server.fault = lambda number: response
    with pytest.raises(FatalProviderError, match="quota is spent"):
        connect(provider).complete(HELLO)
    assert len(server.requests) == 1


@pytest.mark.parametrize("provider", ["vertex", "openai"])
def test_geminis_retry_delay_is_heeded(connect, server, provider):
    status, body = quota("GenerateRequestsPerMinutePerProjectPerModel")
    server.fault = {1: (status, body if provider == "vertex" else [body])}.get
    assert connect(provider).complete(HELLO).content == CALL
    assert server.waits == [37.5]


@pytest.mark.parametrize(
    ("provider", "response", "words"),
    [
        ("openai", completion(None, message={"refusal": "I cannot."}), "I cannot."),
        ("openai", completion([{"type": "refusal", "refusal": "I cannot."}]), "I cannot."),
        ("openai", completion(reason="content_filter"), "content_filter"),
        ("openai", error(400, "The prompt was filtered", code="content_filter"), "was filtered"),
        ("openai", error(403, "Your input was flagged for violence", code=403), "flagged"),
        ("vertex", candidate("SAFETY"), "SAFETY"),
        ("vertex", (200, {"promptFeedback": {"blockReason": "BLOCKLIST"}}), "BLOCKLIST"),
    ],
)
def test_a_refusal_is_a_reply_that_holds_no_decision(connect, server, provider, response, words):
    server.fault = lambda number: response
    reply = connect(provider).complete(HELLO)
    assert words in reply.refusal
    assert compute_signals([reply]).missing["stated"] == "the model refused"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("usage", "output"),
    [
        ({"total_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 30}}, 50),
        ({"total_tokens": 180, "completion_tokens_details": {"reasoning_tokens": 30}}, 80),
        ({"total_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 900}}, 950),
        ({"total_tokens": 1050}, 950),
        ({"reasoning_tokens": 900}, 950),
        ({"total_tokens": None, "completion_tokens_details": "none"}, 50),
    ],
)
def test_reasoning_tokens_are_counted_once(usage, output):
    usage = usage | {"prompt_tokens": 100, "completion_tokens": 50}
    assert read_completion(completion()[1] | {"usage": usage}).usage.output == output


BROKEN = ["none", 7, [None, 3], [{}], [{"token": 5, "logprob": "x", "bytes": [999]}]]


@pytest.mark.parametrize("broken", [*BROKEN, [{"token": "a", "top_logprobs": {"a": -1}}]])
def test_broken_logprobs_do_not_cost_the_reply(connect, server, broken):
    server.fault = {
        1: completion(logprobs=broken),
        2: completion(logprobs={"content": broken}),
        3: candidate("STOP", logprobsResult={"chosenCandidates": broken, "topCandidates": broken}),
    }.get
    for provider in ("openai", "openai", "vertex"):
        assert compute_signals([connect(provider).complete(HELLO)]).values == {"stated": 0.9}


def reject(server, when, response):
    server.fault = lambda number: response if when(server.requests[-1]["body"]) else None


@pytest.mark.parametrize(
    ("cap", "message"),
    [
        (3, "Requested sample logprobs of 20, which is greater than max allowed: 3"),
        (10, "top_logprobs must be less than or equal to 10"),
        (0, "Unknown field top_logprobs"),
    ],
)
def test_a_cap_on_alternatives_keeps_the_logprobs(connect, server, cap, message):
    reject(server, lambda body: body.get("top_logprobs", 0) > cap, error(400, message))
    reply = connect().complete(HELLO)
    assert server.requests[-1]["body"].get("top_logprobs", 0) == cap
    assert reply.dropped == ["top_logprobs"]
    assert "tool_probability" in compute_signals([reply]).values


@pytest.mark.parametrize("retries", [0, 2, 8])
@pytest.mark.parametrize(
    "response",
    [
        error(403, "You are not allowed to request logprobs from this model"),
        error(200, "logprobs are not supported", code=400),
        error(500, "Internal Server Error"),
    ],
)
def test_refused_logprobs_cost_only_the_token_signals(connect, server, response, retries):
    reject(server, lambda body: body.get("logprobs"), response)
    chat = connect(retries=retries)
    assert [chat.complete(HELLO).dropped for _ in range(4)] == [["logprobs"]] * 4
    assert not any("logprobs" in request["body"] for request in server.requests[-2:])
    assert len(server.waits) <= 4


def test_a_passing_outage_does_not_cost_the_logprobs(connect, server):
    server.fault = lambda number: error(500, "Oops") if number in (1, 2, 3, 4) else None
    reply = connect(retries=8).complete(HELLO)
    assert reply.tokens
    assert reply.dropped == []


def test_one_call_that_crashes_on_logprobs_leaves_them_on_for_the_next(connect, server):
    server.fault = lambda number: error(500, "Oops") if number <= 3 else None
    chat = connect()
    assert [chat.complete(HELLO).dropped for _ in range(2)] == [["logprobs"], []]


@pytest.mark.parametrize(
    ("effort", "message"),
    [
        ("low", "Thinking level is not supported for this model."),
        ("none", "Budget 0 is invalid. This model only works in thinking mode."),
    ],
)
def test_a_thinking_setting_that_gemini_refuses_is_dropped(connect, server, effort, message):
    refusal = error(400, message, code=400)
    reject(server, lambda body: "thinkingConfig" in body["generationConfig"], refusal)
    reply = connect("vertex", reasoning_effort=effort).complete(HELLO)
    assert reply.dropped == ["reasoning_effort"]


def test_a_setting_that_is_ignored_is_recorded_as_dropped(connect, server):
    assert connect("deepseek", temperature=0.5).complete(HELLO).dropped == []
    assert connect("anthropic").complete(HELLO).dropped == []
    assert connect("anthropic", reasoning_effort="low").complete(HELLO).dropped == [
        "reasoning_effort"
    ]
    server.fault = lambda number: completion(message={"reasoning_content": "Hm."})
    assert connect("deepseek", temperature=0.5).complete(HELLO).dropped == ["temperature"]
    assert connect("deepseek").complete(HELLO).dropped == []
