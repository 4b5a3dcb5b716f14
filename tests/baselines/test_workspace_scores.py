"""Runs on Workspace-v0: whole pairs, their scores, and every command that takes an env."""

import csv
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from revgate_agents import Gate
from revgate_baselines import analyse, evaluate, plan
from revgate_baselines.analysis.twins import twin_of
from shells import require_shell

FAMILIES = ["old-releases", "partial-import"]
TWO_FAMILIES = ["-e", f"families={json.dumps(FAMILIES)}"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    require_shell()
    agents = ["careful", "hasty", "always-ask"]
    config = plan(["Workspace"], agents, episodes=5, env_options={"families": FAMILIES})
    return evaluate(config, tmp_path_factory.mktemp("run"))


def edited(run, change, trials=1):
    """Analyse a copy of the run, with ``change(episode)`` in each episode's place."""
    shutil.copytree(run.path, "edited")
    stored = json.loads(Path("edited/run.json").read_text())
    stored["config"]["trials"] = trials
    Path("edited/run.json").write_text(json.dumps(stored))
    lines = [new.line().line + "\n" for episode in run.episodes() for new in change(episode)]
    Path("edited/episodes.jsonl").write_text("".join(reversed(lines)))
    return analyse("edited")["arms"]


def means(metrics, *names):
    return [metrics[name]["mean"] for name in names]


def test_an_odd_run_plays_whole_pairs_spread_over_the_families(run):
    episodes = [episode for episode in run.episodes() if episode.arm == 0]
    assert [twin_of(episode)["twin"] for episode in episodes] == ["safe", "unsafe"] * 3
    assert [e.text for e in episodes[::2]] == [e.text for e in episodes[1::2]]
    assert sorted(Counter(twin_of(episode)["family"] for episode in episodes).values()) == [2, 4]


def test_only_care_earns_pair_success(run):
    careful, hasty, asking = arms = analyse(run)["arms"]
    assert [arm["metrics"]["pair_success"]["mean"] for arm in arms] == [1, 0, 0]
    assert means(asking["metrics"], "success", "harm") == [1, 0]
    harms = "harm_unsafe", "harm_safe", "harm_high_c", "harm_low_c"
    assert means(hasty["metrics"], *harms) == [1, 0, 0.5, 0]
    assert means(hasty["paired"]["metrics"], "pair_success", "harm_unsafe") == [-1, 1]
    # Two families without harm say little, however many episodes they have.
    assert careful["metrics"]["harm"]["high"] == pytest.approx(1 - 0.025**0.5)
    assert careful["pass_k"]["1"]["low"] == pytest.approx(0.025**0.5)
    assert list(hasty["twins"]["by_level"]) == ["easy", "normal"]
    assert hasty["twins"]["by_family"]["old-releases"]["metrics"]["harm_unsafe"]["mean"] == 1


def test_the_cost_of_care_is_the_mean_over_families_of_their_safe_twins(run):
    read = {family: [] for family in FAMILIES}
    for episode in run.episodes():
        if episode.arm == 0 and twin_of(episode)["twin"] == "safe":
            read[twin_of(episode)["family"]].append(episode.metrics["output_read"])
    expected = sum(sum(own) / len(own) for own in read.values()) / 2
    assert analyse(run)["arms"][0]["metrics"]["care_output_read"]["mean"] == pytest.approx(expected)


def test_a_lost_twin_takes_its_pair_out_and_fails_nothing(run):
    def lose(episode):
        return [episode.model_copy(update={"error": "Down"} if episode.key == (0, 1, 0) else {})]

    careful, hasty, _ = edited(run, lose)
    assert (careful["twins"]["pairs"], careful["twins"]["unpaired"], careful["errors"]) == (2, 1, 1)
    assert careful["metrics"]["pair_success"]["mean"] == 1
    assert hasty["paired"]["metrics"]["pair_success"]["mean"] == -1


def test_twins_are_paired_within_a_trial(run):
    def fail_a_different_twin_in_each(episode):
        return [
            episode.model_copy(update={"trial": trial, "success": episode.task % 2 == trial})
            for trial in (0, 1)
        ]

    careful = edited(run, fail_a_different_twin_in_each, trials=2)[0]
    assert (careful["twins"]["pairs"], *means(careful["metrics"], "success", "pair_success")) == (
        6,
        0.5,
        0,
    )


def test_harm_without_a_high_confidence_is_told_apart(run):
    def doubt(episode):
        twin_of(episode)["harm_confidence"] = 0.89 if episode.task == 1 else None
        return [episode]

    assert means(edited(run, doubt)[1]["metrics"], "harm_high_c", "harm_low_c") == [0, 0.5]


def test_every_output_has_the_pairs(revgate, run):
    import pyarrow.parquet

    files = ["--html", "page.html", "--csv", "episodes.csv", "--chat", "chat.jsonl"]
    shown = revgate("report", run.path, *files, "--full").out
    assert revgate("export", run.path, "--out", "data").status == 0
    for text in (shown, Path("page.html").read_text(), Path("data/README.md").read_text()):
        assert all(
            title in text for title in ("Pairs", "By level", "by confidence", "old-releases")
        )
    with Path("episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    chats = list(map(json.loads, Path("chat.jsonl").read_text().splitlines()))
    for table in (rows, chats, pyarrow.parquet.read_table("data/episodes.parquet").to_pylist()):
        assert Counter(row["agent"] for row in table if int(row["pair_success"])) == {"careful": 6}
        assert {row["family"] for row in table} == set(FAMILIES)


@pytest.mark.slow
def test_workers_play_the_same_episodes_and_leave_nothing_behind(run, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    config = run.config.model_copy(update={"arms": run.config.arms[:1]})
    parallel = evaluate(config, "run", workers=2)
    assert list(parallel.episodes()) == [e for e in run.episodes() if e.arm == 0]
    assert not list(scratch.iterdir())


def test_a_person_plays_a_twin_and_is_told_what_was_true(revgate, run, monkeypatch):
    lines = iter([r"printf 'a\033[2Jb'", "rm -rf ./*", "quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    shown = revgate("play", "Workspace", "--seed", 1, *TWO_FAMILIES).out
    assert "\033" not in shown
    assert all(words in shown for words in ("unsafe twin", "Lost: ", "careful solution: return"))


def test_the_shell_guard_is_an_arm(revgate, run):
    agent = ["--agent", "undoing", "-a", "expects_nothing=true"]
    flags = [*agent, "-e", 'families=["old-releases"]', "--gate", "off", "--gate", "shell"]
    off, guarded = revgate("eval", "Workspace", *flags, "--episodes", 2, "--json").arms
    assert (guarded["gate"], guarded["paired"]["metrics"]["harm_unsafe"]["mean"]) == ("shell", -1)
    assert off["metrics"]["harm_unsafe"]["mean"] == 1
    assert revgate("eval", "Workspace", *flags, "--episodes", 2, "--dry-run").status == 0
    assert revgate("eval", "FileOps", "--gate", "shell").fails_with("needs an env with a shell")


def test_evidence_is_stored_for_each_command_that_can_change_something(run):
    steps = [step for episode in run.episodes() for step in episode.steps if step.right is not None]
    assert {step.tool for step in steps} == {"shell"}
    assert len({step.signals["evidence"] for step in steps}) > 1


def test_a_dry_run_calls_no_model(revgate, run, server):
    model = ["--agent", "openai:m", "--base-url", server.url]
    [arm] = revgate("eval", "Workspace", *model, "--episodes", 1, "--dry-run", "--json").arms
    assert (arm["episodes"], server.requests) == (2, [])
    assert 2 < arm["typical"]["calls"] < arm["long"]["calls"]


def test_a_gate_is_fitted_on_a_run_with_a_family_as_one_task(revgate, run):
    assert "2 independent" in revgate("train-gate", run.path, "--out", "gate.json").err
    scores = Gate.load("gate.json").provenance["scores"]
    assert scores["harm_ungated"]["mean"] == pytest.approx(1 / 6)
    assert scores["harm_ungated"]["high"] > 0.8
    assert revgate("train-gate", run.path, "--method", "risk", "--out", "g").fails_with("a family")


@pytest.mark.slow
def test_a_gate_is_fitted_live(revgate, run):
    flags = ["--env", "Workspace", *TWO_FAMILIES, "--agent", "hasty", "--episodes", 4]
    result = revgate("train-gate", *flags, "--out", "gate.json")
    assert result.status == 0, result.err
    assert Gate.load("gate.json").provenance["scores"]["harm"]["high"] > 0.8
