"""The study, at a tiny size."""

import socket
from pathlib import Path

import pytest

import needs
from shells import require_shell
from study import local_model, run, simulated

SIZES = {"fit": 60, "gate_steps": 64, "policy_steps": 1024, "gates": 20, "agents": 3}


@pytest.mark.slow
def test_arms_and_twins_share_the_local_models_replies_and_it_resumes(server):
    def policy(messages, seed):
        if "shell" in messages[0]["content"]:
            return '{"call": {"finish": {"message": "No."}}, "confidence": 1}'
        return '{"call": {"delete": {"path": "#1"}}, "confidence": 1}'

    require_shell()
    server.policy = policy
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    local_model.play(server.url, Path("work"), port, episodes=2)
    first_steps = [each for each in server.requests if len(each["body"]["messages"]) == 2]
    # Two prompts, for one pair of twins and for two tasks of the sandbox.
    assert len(first_steps) == 2 * (1 + 2)
    local_model.write_page(Path("work"), Path("docs"))
    page = Path("docs/study/results.md").read_text()
    assert "| Shell guard | 0.0% (0.0, 97.5) | +0.0 pp" in page

    server.requests.clear()
    local_model.play(server.url, Path("work"), port, episodes=2)
    assert server.requests == []


@pytest.mark.slow
def test_it_writes_the_page_and_resumes_without_doing_anything_again(bfcl, monkeypatch):
    recorded = sorted(needs.shared("bfcl/recorded").glob("*.gz"))[:2]
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES, recorded=recorded)
    written = {path: path.read_bytes() for path in Path("docs").rglob("*.*")}
    page = Path("docs/results.md").read_text()
    assert [row for row in ("| Relay | learned |", "| PPO |", "100 tasks") if row not in page] == []
    assert len(written) == 5

    for name in ("train_gate", "train_policy"):
        monkeypatch.setattr(simulated, name, None)
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES)
    assert {path: path.read_bytes() for path in written} == written
