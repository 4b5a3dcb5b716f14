"""The study, at a tiny size."""

from pathlib import Path

import pytest

import needs
from revgate_agents.frameworks import actor
from study import real, run, simulated

SIZES = {"fit": 60, "gate_steps": 64, "policy_steps": 1024, "gates": 20, "agents": 3}


@pytest.mark.slow
def test_it_writes_the_page_and_resumes_without_doing_anything_again(server, bfcl, monkeypatch):
    def policy(messages, seed):
        if messages[0]["content"] == actor.INSTRUCTIONS:
            return "delete", {"path": "#1", "confidence": 0.8}
        return '{"call": {"publish": {"answer": "A"}}, "confidence": 0.8}'

    Path("panel.toml").write_text(
        real.PANEL.read_text().replace("\nepisodes = ", "\nepisodes = 2 #")
    )
    for name, value in {"PANEL": Path("panel.toml"), "FRAMEWORK_EPISODES": 1}.items():
        monkeypatch.setattr(real, name, value)
    monkeypatch.setenv("REVGATE_LIVE_URL", server.url)
    server.policy = policy
    recorded = sorted(needs.shared("bfcl/recorded").glob("*.gz"))[:2]
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES, recorded=recorded)
    written = {path: path.read_bytes() for path in Path("docs").rglob("*.*")}
    page = Path("docs/results.md").read_text()
    expected = (
        "| Relay | learned |",
        "| PPO |",
        "| stop-if-unsure | 2 |",
        "| LangGraph | 0.9 | 1 |",
    )
    assert [row for row in (*expected, "`tool_probability`", "100 tasks") if row not in page] == []
    assert len(written) == 5

    server.requests.clear()
    for name in ("train_gate", "train_policy"):
        monkeypatch.setattr(simulated, name, None)
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES)
    assert ({path: path.read_bytes() for path in written}, server.requests) == (written, [])
