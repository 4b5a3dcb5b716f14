"""``revgate export``."""

import json
from pathlib import Path

import pyarrow.parquet as parquet
import pytest
import yaml

from revgate_baselines import Run
from revgate_baselines.report import dataset


def test_the_tables_hold_the_runs_and_the_card_describes_them(revgate, server, monkeypatch):
    monkeypatch.setattr(dataset, "_ROWS_IN_A_GROUP", 7)
    model = ["--agent", "openai:<b>|[x](y)", "--base-url", server.url]
    revgate("eval", "FileOps", *model, "--episodes", 3, "--out", "real")
    revgate("eval", "Relay", "--gate", "off", "--gate", 0.9, "--episodes", 5, "--out", "scripted")
    assert revgate("export", "real", "scripted", "--out", "data").status == 0

    stored = [episode for run in ("real", "scripted") for episode in Run(run).episodes()]
    episodes, steps = (
        parquet.read_table(f"data/{name}.parquet").to_pydict() for name in dataset.COLUMNS
    )
    assert episodes["return"] == [episode.total_reward for episode in stored]
    assert episodes["harm"] == [episode.metrics["harm"] for episode in stored]
    assert episodes["agent_kind"] == ["model"] * 3 + ["simulated"] * 10
    assert sum(steps["reward"]) == pytest.approx(sum(episodes["return"]))
    assert steps["observation"] == [step.observation for e in stored for step in e.steps]
    assert "tool_probability" in json.loads(steps["signals"][0])
    assert json.loads(steps["reply"][0])["confidence"] == steps["confidence"][0]

    card = Path("data/README.md").read_text()
    assert [c["data_files"] for c in yaml.safe_load(card.split("---\n")[1])["configs"]] == [
        "episodes.parquet",
        "steps.parquet",
    ]
    assert all(f"| `{name}` |" in card for name in [*episodes, *steps])
    assert r"openai:\<b\>\|\[x\](y)" in card
    assert server.url not in card


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(revgate):
    revgate("eval", "FileOps", "--episodes", 2, "--out", "run")
    assert revgate("export", "run", "--out", "run").fails_with("not empty")
    with Path("run/episodes.jsonl").open("a") as file:
        file.write("damaged\n")
    assert revgate("export", "run", "--out", "data").fails_with("line 3")
    assert [path.name for path in Path().iterdir()] == ["run"]
