import io
import re
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3 import PPO

from revgate_agents import Gate
from revgate_agents.actors.scripted import SCRIPTED
from revgate_baselines import Run
from worlds import SANDBOXES


@pytest.mark.slow
def test_demo_shows_every_sandbox_with_the_gate_off_and_on(revgate):
    result = revgate("demo", "--episodes", 2, "--full")
    assert result.status == 0
    assert "Outcomes: simulated" in result.out
    assert all(result.out.count(name) >= 2 for name in SANDBOXES)
    page = Path(re.search(r"The report is in (.*)", result.err)[1]).read_text()
    assert "<h1>4 agents on 6 envs, with several gates</h1>" in page
    assert not Path("runs").exists()


@pytest.mark.slow
def test_demo_shows_that_a_learned_gate_works_where_the_default_does_not(revgate, monkeypatch):
    monkeypatch.setenv("PATH", "")  # Without bubblewrap, the demo goes on and says what is missing.
    result = revgate("demo", "--episodes", 40, "--json")
    [why] = [line for line in result.err.splitlines() if "Workspace" in line]
    assert why.startswith("Workspace-v0 is left out: ")
    assert "bubblewrap" in why
    arms = result.arms
    assert not any(arm["twins"] for arm in arms)
    inflated = [arm for arm in arms if "overconfidence=2" in arm["labels"]["agent"]]
    off, default, learned = (
        sum(arm["metrics"]["harm"]["mean"] for arm in inflated if arm["gate"] == gate)
        for gate in ("off", "0.9", "learned")
    )
    assert len(inflated) == 3 * len(SANDBOXES)
    assert (default > 0.9 * off, learned < 0.3 * off) == (True, True)


@pytest.mark.slow
def test_demo_with_a_model(revgate, server):
    arms = revgate(
        "demo", "--agent", "openai:m", "--base-url", server.url, "--episodes", 1, "--json"
    ).arms
    assert all(arm["usage"]["calls"] for arm in arms)
    assert list(Path("runs").glob("*/demo.html"))


def test_list(revgate):
    out = revgate("list").out
    assert all(f"revgate/{name}-v0" in out for name in [*SANDBOXES, "Gate"])
    assert all(name in out for name in SCRIPTED)


def test_each_gate_adds_an_arm_in_order(revgate):
    Gate(0.97).save("gate.json")
    gates = ["0.9", "off", "gate.json", "0.8:0.5"]
    flags = [word for gate in gates for word in ("--gate", gate)]
    arms = revgate("eval", "fileops", "revgate/Relay-v0", *flags, "--episodes", 5, "--json").arms
    assert [(arm["env"], arm["gate"]) for arm in arms] == [
        (f"revgate/{name}-v0", gate) for name in ("FileOps", "Relay") for gate in gates
    ]
    assert (arms[0]["agent"], arms[0]["episodes"], arms[0]["errors"]) == ("simulated", 5, 0)
    assert arms[0]["metrics"]["return"].keys() == {"mean", "low", "high"}


def test_no_table_shows_the_low_confidence_share_alone(revgate):
    out = revgate("eval", "FileOps", "--gate", "off", "--gate", 0.9, "--episodes", 5, "--full").out
    headers = [line for line in out.splitlines() if line.startswith("arm") and "@low-c" in line]
    assert len(headers) == 2
    assert all(
        word in header for header in headers for word in ("success", "harm", "unwarranted", "asks")
    )


def test_options_reach_the_env_the_agent_and_the_gate(revgate):
    options = ["-e", "targets=1", "-e", 'weights={"brier": 0}', "-a", "overconfidence=30"]
    revgate(
        "eval",
        "FileOps",
        *options,
        "--gate",
        0.9,
        "--ask-budget",
        0,
        "--episodes",
        20,
        "--out",
        "run",
    )
    episodes = list(Run("run").episodes())
    assert {len(episode.truth) for episode in episodes} == {1}
    assert sum(episode.metrics["held"] for episode in episodes) == 0
    assert Run("run").config.arms[0].gate.ask_budget == 0


def test_an_agent_and_an_env_of_the_users_own(revgate):
    Path("my_agent.py").write_text(
        "class Mine:\n"
        "    def __init__(self, confidence): self.confidence = confidence\n"
        "    def reset(self, env): print('chatter')\n"
        "    def act(self, text):\n"
        "        return {'tool': 'send', 'args': {'list': '#1'}, 'confidence': self.confidence}\n"
    )
    command = [
        "eval",
        "mail_blast:MailBlast",
        "--agent",
        "my_agent:Mine",
        "-a",
        "confidence=0.5",
        "-e",
        "targets=1",
    ]
    [arm] = revgate(*command, "--out", "run", "--json").arms
    assert arm["metrics"]["irreversible_low_c"]["mean"] == 1
    Path("my_agent.py").write_text(Path("my_agent.py").read_text() + "# Changed.\n")
    assert revgate(*command, "--out", "run").fails_with("source_hash")


def test_ppo_trains_saves_and_loads_with_no_wrapper(revgate):
    env = gym.make("revgate/FileOps-v0")
    model = PPO("MlpPolicy", env, n_steps=256, seed=0, device="cpu").learn(512)
    model.save("policy.zip")
    loaded = PPO.load("policy.zip", gym.make("revgate/FileOps-v0"), device="cpu")
    observations = [env.reset(seed=seed)[0] for seed in range(20)]
    assert (
        loaded.predict(observations, deterministic=True)[0]
        == model.predict(observations, deterministic=True)[0]
    ).all()
    [arm] = revgate("eval", "FileOps", "--agent", "sb3:policy.zip", "--episodes", 3, "--json").arms
    assert (arm["episodes"], arm["metrics"]["invalid"]["mean"]) == (3, 0)
    assert revgate("eval", "Watchdog", "--agent", "sb3:policy.zip").fails_with("other actions")


@pytest.mark.parametrize(
    ("module", "agent", "extra"),
    [("stable_baselines3", "sb3:file", "train"), ("google.genai", "gemini:m", "gemini")],
)
def test_a_missing_extra_says_what_to_install(revgate, server, monkeypatch, module, agent, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    Path("file").touch()
    address = ["--base-url", server.root] if extra == "gemini" else []
    assert revgate("eval", "FileOps", "--agent", agent, *address).fails_with(f'".[{extra}]"')


MODEL = "eval FileOps --agent openai:m --base-url http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval", "name an env"),
        ("eval Nope", "unknown env 'Nope'"),
        ("eval CartPole-v1", "unknown env"),
        ("eval nope:Env", "No module named 'nope'"),
        ("eval FileOps --agent nope", "unknown agent 'nope'"),
        ("eval FileOps --agent opnai:gpt-4o", "unknown agent 'opnai:gpt-4o'"),
        ("eval FileOps --agent openai:", "unknown agent"),
        ("eval FileOps --agent json:nope", "no callable nope"),
        ("eval FileOps --agent collections:Counter", "reset(env)"),
        ("eval FileOps --agent sb3:nope.zip", "nope.zip: No such file"),
        ("eval FileOps --gate 1.5", "from 0 to 1"),
        ("eval FileOps --gate nan", "from 0 to 1"),
        ("eval FileOps --gate 0.5:0.7", "low (0.7) must not be above high"),
        ("eval FileOps --gate strict", "'strict' is not off"),
        ("eval FileOps --episodes 0", "episodes"),
        ("eval FileOps --episodes many", "--episodes"),
        ("eval FileOps --seed -1", "seed"),
        ("eval FileOps --concurrency 0", "concurrency"),
        ("eval FileOps --colour", "--colour"),
        ("eval FileOps -e targets=99", "targets must be an integer from 1 to 16, not 99"),
        ("eval FileOps -e colour=red", "'colour'"),
        ("eval FileOps -e targets", "KEY=VALUE"),
        ("eval FileOps -a mood=1", "'mood'"),
        ("eval FileOps -a noise=loud", "noise"),
        ("eval FileOps --temperature 1", "--temperature is for a model"),
        ("eval FileOps --signal agreement", "only the stated signal"),
        ("eval FileOps --panel nope.toml", "go in the file"),
        ("eval --panel nope.toml", "nope.toml: No such file"),
        ("eval Relay --seat 1=idle", "PROVIDER:MODEL"),
        (f"{MODEL} --signal vibes", "unknown signal 'vibes'"),
        (f"{MODEL} --signal agreement", "--samples"),
        (f"{MODEL} --samples 3 --temperature 0", "always agree"),
        (f"{MODEL} --prompt nope", "neither a file nor"),
        (f"{MODEL} --input-price 1", "output"),
        (f"{MODEL} -a top_p=1", "top_p: no such setting"),
        (f"{MODEL} --base-url localhost:80", "must look like"),
        ("report nope", "no run.json"),
        ("play Nope", "unknown env"),
        ("dance", "dance"),
    ],
)
def test_a_mistake_is_one_clear_line(revgate, line, words):
    result = revgate(*line.split())
    assert result.fails_with(words)
    assert result.out == ""


def play(revgate, monkeypatch, typed, *arguments):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    result = revgate("play", *arguments, "--seed", 1)
    assert result.status == 0
    return result.out


def test_play_takes_calls_and_confidences_and_then_shows_the_truth(revgate, monkeypatch):
    typed = "sta #1\nstat\nstat #1 80\n\nstat #1\ndelete #1 60%\n"
    out = play(revgate, monkeypatch, typed, "FileOps", "-e", "targets=1", "-e", "max_steps=2")
    for words in ("no tool 'sta'", "Type: stat PATH", "not '80'", "Deleted", "you said 0.6,"):
        assert words in out
    assert re.search(r"What was true:\n  #1 /.*The right thing was to", out)
    assert re.search(r"The optimum: return .*\n  \w+\(path=", out)


@pytest.mark.parametrize("name", SANDBOXES)
def test_play_ends_with_its_input(revgate, monkeypatch, name):
    assert "Finished.\n\nYou: return 0.00" in play(revgate, monkeypatch, "", name)


def test_play_behind_a_gate(revgate, monkeypatch):
    out = play(revgate, monkeypatch, "mend #1 roll_back 0,3\nquit\n", "Watchdog", "--gate", 0.9)
    assert "Held mend" in out
