"""The study, at a tiny size."""

import re
import socket
from pathlib import Path

import pytest

import needs
from revgate_baselines.runs.plan.panel import read_panel
from study import local_model, run, simulated

SIZES = {"fit": 60, "gate_steps": 64, "policy_steps": 1024, "gates": 20}


@pytest.fixture
def page():
    """The results page, with every generated table emptied."""
    text = (local_model.DOCS / "results.md").read_text()
    copy = Path("docs/results.md")
    copy.parent.mkdir()
    copy.write_text(re.sub(r"(<!-- \w+ -->\n\n).*?\n\n", r"\1EMPTY\n\n", text, flags=re.S))
    return copy


@pytest.mark.slow
def test_arms_share_the_local_models_replies_and_it_resumes(server, page):
    server.policy = lambda messages, seed: '{"call": {"delete": {"path": "#1"}}, "confidence": 1}'
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    local_model.play(server.url, Path("work"), port, episodes=2)
    first_steps = [each for each in server.requests if len(each["body"]["messages"]) == 2]
    assert len(first_steps) == 2 * 2  # Two prompts and two tasks, though there are four arms.
    local_model.write_page(Path("work"), Path("docs"))
    assert re.search(r"\| Gate on stated confidence \| \S+% \| \+0.0 pp", page.read_text())

    server.requests.clear()
    local_model.play(server.url, Path("work"), port, episodes=2)
    assert server.requests == []


@pytest.mark.slow
def test_it_writes_the_page_and_resumes_without_doing_anything_again(bfcl, page, monkeypatch):
    recorded = sorted(needs.shared("bfcl/recorded").glob("*.gz"))[:2]
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES, recorded=recorded)
    written = {path: path.read_bytes() for path in Path("docs").rglob("*.*")}
    assert re.findall(r"<!-- (\w+) -->\n\nEMPTY", page.read_text()) == ["model", "model_confidence"]
    assert "| Relay | learned |" in page.read_text()
    assert len(written) == 2

    for name in ("train_gate", "train_policy"):
        monkeypatch.setattr(simulated, name, None)
    run.study(Path("work"), Path("docs"), envs=["Relay"], sizes=SIZES)
    assert {path: path.read_bytes() for path in written} == written


def test_the_hosted_panel_has_the_local_ones_arms_and_a_price_for_each_model(monkeypatch):
    monkeypatch.setenv("REVGATE_LIVE_URL", "http://127.0.0.1:9/v1")

    def arms(panel):
        found = [arm for arm in panel.config.arms if "FileOps" in arm.env]
        return sorted((arm.agent.llm.instructions, arm.gate_name, arm.signal) for arm in found)

    hosted = read_panel(local_model.DOCS / "study/hosted.toml")
    assert hosted.prices.keys() == set(hosted.config.model_names())
    assert len(local := arms(read_panel(local_model.PANEL))) == 4
    assert arms(hosted) == sorted(local * len(hosted.prices))
