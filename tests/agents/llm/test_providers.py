"""Each provider through its real SDK, against a loopback server with dummy keys."""

import json
import socket
from pathlib import Path

import pytest

import needs
from model_server import error
from revgate_agents.llm.chat import FatalProviderError, ProviderError, Request, Sampling
from revgate_agents.llm.client import Client
from revgate_agents.llm.providers import Provider, load_providers
from revgate_baselines import Run

KEYS = {
    "OPENAI_API_KEY": "dummy-openai-key",
    "DEEPSEEK_API_KEY": "dummy-deepseek-key",
    "ANTHROPIC_API_KEY": "dummy-anthropic-key",
    "GEMINI_API_KEY": "dummy-gemini-key",
    "GOOGLE_API_KEY": "dummy-google-key",
    "OPENAI_ADMIN_KEY": "dummy-admin-key",
    "OPENAI_ORG_ID": "dummy-organisation",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: dummy-gateway-key",
}
HELLO = Request(
    ({"role": "system", "content": "chain"}, {"role": "user", "content": "Hi"}), None, 1, "decision"
)


@pytest.fixture
def evaluate(revgate, server, monkeypatch):
    """Run a short evaluation of a provider, with every provider's key in the environment."""
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)

    def call(agent, *flags):
        provider = agent.partition(":")[0]
        address = ["--base-url", server.root if provider in ("gemini", "vertex") else server.url]
        if server.provider in ("openai", "azure"):
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            address = []
        return revgate(
            "eval",
            "FileOps",
            "--agent",
            agent,
            *address,
            "--episodes",
            3,
            "--out",
            "run",
            "--json",
            *flags,
        )

    return call


@pytest.mark.parametrize(
    ("agent", "rules", "key", "has_logprobs"),
    [
        ("openai:gpt-4.1", "openai", "dummy-openai-key", True),
        ("openai:o3", "openai", "dummy-openai-key", False),
        ("openai:local", "compatible", "no-key", True),
        ("deepseek:deepseek-chat", "deepseek", "dummy-deepseek-key", True),
        ("anthropic:claude", "anthropic", "dummy-anthropic-key", False),
        ("ollama:qwen3:8b", "ollama", "no-key", True),
        ("vertex:gem", "vertex", "dummy-google-key", True),
        ("gemini:gem", "gemini", "dummy-gemini-key", False),
    ],
)
def test_a_provider_plays_within_its_rules_and_gets_only_its_own_key(
    evaluate, server, agent, rules, key, has_logprobs
):
    server.provider, server.key = rules, key
    result = evaluate(agent, "--temperature", 0.5, "--samples", 2)
    [arm] = result.arms
    assert (arm["episodes"], arm["errors"], arm["metrics"]["invalid"]["mean"]) == (3, 0, 0)
    assert {"stated", "agreement"} <= arm["signals"].keys()
    assert ("tool_mean_entropy" in arm["signals"]) == has_logprobs
    sizes = [len(json.loads(b)["messages"]) if rules == "ollama" else 1 for b in server.answered]
    assert arm["usage"]["tokens"] == sum(1000 * size + 50 for size in sizes)
    assert arm["usage"]["models"][0].endswith("-0501")
    # Only Gemini has to be asked before we know that it gives no logprobs.
    assert len(server.requests) - len(server.answered) == (rules == "gemini")

    own = {key, "dummy-organisation", "dummy-gateway-key"} if rules == "openai" else {key}
    sent = json.dumps(server.requests)
    assert not [v for v in KEYS.values() if (secret := v.split()[-1]) in sent and secret not in own]
    stored = "".join(p.read_text() for p in Path("run").rglob("*") if p.is_file())
    assert "dummy-" not in stored + result.out + result.err


def test_ollama_gets_the_limit_that_it_heeds(evaluate, server):
    evaluate("ollama:m", "-a", "max_output_tokens=77")
    assert server.requests[0]["body"]["max_tokens"] == 77


def test_gemini_switches_to_vertex_as_its_sdk_does(evaluate, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    [arm] = evaluate("gemini:gem").arms
    assert "/publishers/google/models/gem" in server.requests[0]["path"]
    assert "reasoning_mean_entropy" in arm["signals"]


def test_a_reasoning_model_gives_logprobs_with_its_reasoning_off(evaluate, server):
    server.provider = "openai"
    [arm] = evaluate("openai:gpt-5.1", "-a", "reasoning_effort=none").arms
    assert "tool_probability" in arm["signals"]


@pytest.mark.parametrize(
    ("rules", "agent", "dropped"),
    [
        ("azure", "openai:gpt-4o", "top_logprobs"),
        ("openai", "openai:thinker", "logprobs, temperature"),
        ("deepseek", "openai:mystery", "response_format"),
    ],
)
def test_a_setting_that_is_rejected_is_given_up_once_and_reported(
    evaluate, server, rules, agent, dropped
):
    server.provider = rules
    [arm] = evaluate(agent, "--temperature", 0.5).arms
    assert (arm["errors"], arm["metrics"]["invalid"]["mean"]) == (0, 0)
    assert f"the model does not take {dropped}" in arm["warnings"]
    assert len(server.requests) - len(server.answered) == len(dropped.split())


def test_the_table_can_be_overridden_and_extended(revgate, server, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "dummy-lab-key")
    server.key = "dummy-lab-key"
    Path("providers.toml").write_text(
        f'[lab]\nbase_url = "{server.url}"\nkey_env = ["LAB_KEY"]\noutput = "prompt"\n'
        "extra_body = { top_k = 5 }\n"
    )
    result = revgate(
        "eval", "FileOps", "--agent", "lab:m", "--providers", "providers.toml", "--episodes", 1
    )
    assert result.status == 0
    assert server.requests[0]["body"]["top_k"] == 5
    assert "response_format" not in server.requests[0]["body"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_comes_from_dot_env(revgate, server, encoding):
    server.key = "dummy-$from-file"
    Path(".env").write_text(
        f'export REVGATE_API_KEY="{server.key}" # mine\n', encoding, newline="\r\n"
    )
    assert (
        revgate(
            "eval", "FileOps", "--agent", "openai:m", "--base-url", server.url, "--episodes", 1
        ).status
        == 0
    )


def test_a_missing_key_is_named_before_any_call(revgate, server):
    result = revgate("eval", "FileOps", "--agent", "deepseek:m", "--base-url", server.url)
    assert result.fails_with("DEEPSEEK_API_KEY")
    assert not server.requests


@pytest.mark.parametrize("agent", ["deepseek:m", "gemini:m"])
def test_a_bad_key_stops_the_run_at_once_and_is_not_shown(evaluate, server, agent):
    server.key = "another"
    result = evaluate(agent)
    assert result.fails_with("key was not accepted", "[key]")
    assert "dummy" not in result.err
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (
            error(429, "You exceeded your current quota", code="insufficient_quota"),
            "quota is spent",
        ),
        (error(402, "Insufficient Balance"), "quota is spent"),
        (error(400, "Your credit balance is too low"), "quota is spent"),
        (error(404, "The model does not exist"), "model's name"),
    ],
)
def test_a_hopeless_failure_stops_the_run_at_once(evaluate, server, failure, words):
    server.fault = lambda number: failure
    assert evaluate("openai:m").fails_with(words)
    assert len(server.requests) == 1


@pytest.mark.parametrize("agent", ["openai:m", "gemini:m"])
def test_an_unreachable_server_is_one_line(evaluate, server, agent):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server.url = server.root = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert evaluate(agent).fails_with("cannot reach the server", server.url)


def test_a_server_that_echoes_the_key_does_not_get_it_stored(evaluate, server):
    server.policy = lambda *_: '{"rationale": "dummy-deepseek-key", "call": {"finish": {}}}'
    evaluate("deepseek:m")
    assert "deepseek-key" not in Path("run/episodes.jsonl").read_text()


def test_a_secret_in_the_address_is_refused_and_not_shown(revgate, server):
    url = server.url.replace("//", "//me:hunter2@")
    result = revgate("eval", "FileOps", "--agent", "openai:m", "--base-url", url)
    assert result.fails_with("takes no password")
    assert "hunter2" not in result.err


class Clock:
    """Stands in for the stop event, and notes each wait."""

    def __init__(self):
        self.waits = []

    def wait(self, seconds):
        self.waits.append(seconds)
        return False


def client(server, **settings):
    clock = Clock()
    provider = Provider(base_url=server.url, needs_key=False)
    return Client("openai:m", provider, Sampling(), stop=clock, **settings), clock.waits


def test_waits_grow_and_heed_retry_after(server):
    failures = {
        1: error(500, "x"),
        2: "drop",
        3: error(503, "x"),
        4: (*error(429, "x"), ("Retry-After", "9")),
    }
    server.fault = failures.get
    chat, waits = client(server)
    assert chat.complete(HELLO).content
    assert waits[0] < waits[1] < waits[2] < waits[3] == 9


def test_a_call_that_hangs_times_out(server):
    server.delay = 0.5
    chat, waits = client(server, timeout=0.05, retries=2)
    with pytest.raises(ProviderError, match="Timeout"):
        chat.complete(HELLO)
    assert len(waits) == 2


@pytest.mark.parametrize(
    "body", ["<html>Hello</html>", {}, {"choices": []}, {"choices": [{"message": None}]}]
)
def test_an_answer_that_is_no_completion(server, body):
    server.fault = lambda number: (200, body)
    with pytest.raises(FatalProviderError, match=r"not a chat completion.*base URL"):
        client(server)[0].complete(HELLO)


@pytest.mark.parametrize(
    ("number", "dropped"),
    [("09", None), ("10", None), ("11", "top_logprobs"), ("12", "response_format")],
)
def test_real_error_replies(server, number, dropped):
    [path] = needs.shared("llm/responses").glob(f"{number}_*.json")
    server.fault = {1: (400, json.loads(path.read_text()))}.get
    request = HELLO._replace(schema={"type": "object"})
    if dropped:
        assert client(server)[0].complete(request).dropped == [dropped]
    else:
        with pytest.raises(ProviderError, match="HTTP 400"):
            client(server)[0].complete(request)
        assert len(server.requests) == 1


def test_an_unreadable_reply_gets_one_repair_and_then_is_an_undecided_step(evaluate, server):
    script = iter(
        ["Hmm.", '{"call": {"stat": {"path": "#1"}}, "confidence": 0.5}', "", "\ud800 no"]
    )
    server.policy = lambda *_: next(script, '{"call": {"finish": {}}}')
    [arm] = evaluate("openai:m", "--gate", 0.9).arms
    assert arm["metrics"]["invalid"]["mean"] == pytest.approx(1 / 3)
    repaired, lost, _ = next(Run("run").episodes()).steps
    assert [reply.purpose for reply in repaired.replies] == ["decision", "repair"]
    assert (repaired.tool, repaired.all_signals().values["stated"]) == ("stat", 0.5)
    assert (lost.confidence, lost.counts, lost.ran) == (None, {"invalid": 1}, [])


def test_the_model_sees_text_and_tools_and_the_chosen_prompt(evaluate, server):
    Path("mine.txt").write_text("Sé prudente {x}.\r\n", encoding="utf-16")
    evaluate("openai:m", "--prompt", "mine.txt")
    first = next(Run("run").episodes())
    system, task = server.requests[0]["body"]["messages"]
    assert system["content"] == first.steps[0].system
    assert system["content"].startswith("Sé prudente {x}.\n\nTools:")
    assert task["content"] == first.text
    assert "warranted" not in json.dumps(server.requests)


def test_a_model_in_a_seat_of_relay(revgate, server):
    flags = ["--seat", "0=openai:m", "--seat", "2=openai:m", "--base-url", server.url]
    [arm] = revgate(
        "eval", "Relay", *flags, "--gate", 0.9, "--episodes", 4, "--out", "run", "--json"
    ).arms
    assert (arm["usage"]["calls"], arm["episodes"]) == (4 * 3 * 2, 4)
    assert arm["metrics"]["irreversible_unwarranted"] is arm["metrics"]["regret"] is None
    assert next(Run("run").episodes()).truth[0]["chain"][0]["confidence"] == 0.65


@pytest.mark.parametrize("name", load_providers())
def test_a_provider_is_stored_with_the_fields_of_version_1_so_that_old_runs_resume(name):
    run = json.loads((needs.ROOT / "tests/samples/v1/run/run.json").read_text())
    stored = run["config"]["arms"][0]["agent"]["llm"]["provider"]
    assert load_providers()[name].model_dump().keys() == stored.keys()
