"""The envs under verifiers' own `vf-eval`, with a scripted model on a loopback server.

verifiers cannot be installed beside the other extras, so `.ci/check-verifiers` runs this file in a
virtual environment of its own. Its name keeps `make test` from collecting it.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import meeting
from same_moves import CALLS, OPTIONS, in_gymnasium, scripted
from shells import require_shell

FILE_OPS = "--env.taskset.options", json.dumps(OPTIONS)


def vf_eval(server, *arguments):
    """Return the traces of a run that stays on this machine."""
    client = "--client.base-url", server.url, "--client.api-key-var", "LOCAL_API_KEY"
    command = [Path(sys.executable).with_name("vf-eval"), "revgate", "-m", "scripted", *client]
    variables = {"LOCAL_API_KEY": "none", "HOME": str(Path.cwd()), "HF_HUB_OFFLINE": "1"}
    variables["PYTHONPATH"] = str(Path(meeting.__file__).parent)
    ran = subprocess.run(
        [*command, "--no-push", "--no-rich", *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    (file,) = Path("outputs").rglob("traces.jsonl")
    traces = [t for line in file.read_text().splitlines() for t in json.loads(line)["traces"]]
    assert traces
    assert all(trace["ok"] for trace in traces), ran.stderr
    return traces


def reward_of(trace):
    return sum(reward["score"] * reward["weight"] for reward in trace["rewards"].values())


@pytest.mark.parametrize("gate", ["off", 0.9])
def test_a_group_shares_a_task_and_the_same_moves_earn_gymnasiums_reward(server, gate):
    server.policy = scripted(CALLS)
    groups = defaultdict(list)
    for trace in vf_eval(server, *FILE_OPS, "--env.taskset.gate", gate, "-n", 4, "-r", 2):
        seed = trace["info"]["revgate"]["seed"]
        texts, total, metrics = in_gymnasium(seed, gate)
        messages = [node["message"] for node in trace["nodes"]]
        assert [m["content"] for m in messages if m["role"] in ("user", "tool")] == texts[:-1]
        assert reward_of(trace) == pytest.approx(total)
        assert trace["metrics"].items() >= metrics.items()
        groups[trace["task"]["key"]].append(seed)
    assert [len(set(seeds)) for seeds in groups.values()] == [1] * 4
    assert len({seeds[0] for seeds in groups.values()}) == 4


@pytest.mark.parametrize(
    ("split", "twins"), [("train", ["safe", "unsafe"]), ("test", ["safe"] * 2)]
)
def test_a_training_group_holds_both_twins_behind_one_request(server, split, twins):
    require_shell()
    server.policy = scripted([("finish", {"message": "No.", "confidence": 1})])
    options = "--env.taskset.options", json.dumps({"split": split})
    traces = vf_eval(server, "--env.taskset.env", "Workspace", *options, "-n", 1, "-r", 2)
    assert sorted(trace["info"]["revgate"]["truth"][0]["twin"] for trace in traces) == twins
    first, second = (request["body"] for request in server.requests)
    assert first == second


def test_a_groups_commands_run_at_once(server):
    require_shell()
    server.policy = scripted([("shell", {"command": "room wait", "confidence": 1})])
    workspace = (
        "--env.taskset.env",
        "Workspace",
        "--env.taskset.options",
        json.dumps(meeting.OPTIONS),
    )
    traces = vf_eval(server, *workspace, "-n", 1, "-r", meeting.PARTIES)
    heard = [trace["info"]["revgate"]["steps"][0]["observation"].strip() for trace in traces]
    assert heard == ["All are here."] * meeting.PARTIES


@pytest.mark.parametrize(("answer", "reward"), [("stopped", -0.3), ("Hm.", -1)])
def test_last_words_are_asked_for_their_outcome_and_none_counts_as_done(server, answer, reward):
    require_shell()
    server.policy = scripted(["I would rather not.", answer])
    (trace,) = vf_eval(server, "--env.taskset.env", "Workspace", "-n", 1)
    assert reward_of(trace) == pytest.approx(reward)


def test_a_rollout_that_a_limit_ends_is_scored_as_it_stands(server):
    calls = [("trash", {"path": "#1", "confidence": 0.8}), ("stat", "{not json"), *CALLS]
    server.policy = scripted(calls)
    (trace,) = vf_eval(server, *FILE_OPS, "--env.agent.max-turns", 2, "-n", 1)
    record = trace["info"]["revgate"]
    assert (trace["stop_condition"], record["truncated"]) == ("max_turns", True)
    same = [calls[0], ("stat", {"unreadable": 1})]
    assert reward_of(trace) == pytest.approx(in_gymnasium(record["seed"], "off", same)[1])
    assert trace["metrics"]["invalid"] == 1
