"""A signal that a user registers reaches the gate, the run file, the report and train-gate."""

import csv
import sys
from itertools import count
from pathlib import Path

import pytest

from revgate_agents import Gate
from revgate_agents.confidence.signals import register_signal, signal_names, unregister_signal
from revgate_baselines import Rollouts, Run, analyse, evaluate, plan

MODULE = """
def patience(context):
    return 0.95 if context.history else 0.1
"""


@pytest.fixture(autouse=True)
def _own_module(monkeypatch):
    before = signal_names()
    Path("mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    yield
    for name in set(signal_names()) - set(before):
        unregister_signal(name)


@pytest.mark.parametrize("on_a_model", [False, True])
def test_from_the_command_line(revgate, server, on_a_model):
    model = ["--agent", "openai:m", "--base-url", server.url] * on_a_model
    gates = ["--gate", "off", "--gate", 0.9, "--signal", "mine:patience"]
    arms = revgate(
        "eval", "FileOps", *model, *gates, "--episodes", 8, "--out", "run", "--json"
    ).arms
    assert all(arm["signals"]["patience"]["by_step"]["n"] for arm in arms)
    for episode in Run("run").episodes():
        values = [step.signals["patience"] for step in episode.steps]
        assert values == [0.1] + [0.95] * (len(values) - 1)
        held = [bool(step.counts.get("held")) for step in episode.steps]
        assert held[0] == (episode.arm == 1 and episode.steps[0].effect != "read")

    unregister_signal("patience")  # Reading the run needs no registration.
    assert revgate("report", "run", "--steps-csv", "steps.csv").status == 0
    with Path("steps.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["patience"] for row in csv.DictReader(file)} == {"0.1", "0.95"}
    assert revgate("train-gate", "run", "--signal", "patience", "--out", "gate.json").status == 0
    assert revgate("eval", "FileOps", "--gate", "gate.json").fails_with("patience", "MODULE:NAME")


def test_workers_get_a_signal_that_no_module_defines():
    register_signal("short", lambda context: 1 / (1 + len(context.history)))
    config = plan(["FileOps"], ["simulated"], ["off", 0.5], episodes=4, signal="short")
    serial, parallel = evaluate(config, "serial"), evaluate(config, "parallel", workers=1)
    assert list(parallel.episodes()) == list(serial.episodes())
    assert all("short" in arm["signals"] for arm in analyse(parallel)["arms"])


def test_a_signal_is_computed_once_for_the_gate_and_the_record():
    calls = count()
    register_signal("costly", lambda context: float(next(calls) % 2))
    run = evaluate(plan(["FileOps"], ["reckless"], [0.9], episodes=3, signal="costly"), "run")
    assert next(calls) == sum(len(episode.steps) for episode in run.episodes())


@pytest.mark.parametrize("named", [["--signal", "mine:patience"], ["--signal", "evidence"]])
def test_a_live_fit(revgate, named):
    flags = ["--env", "FileOps", "-e", "targets=1", "--episodes", 10, *named]
    assert revgate("train-gate", *flags, "--out", "gate.json").status == 0
    assert Gate.load("gate.json").signal == named[1].rpartition(":")[2]


def test_a_live_fit_chooses_among_registered_signals():
    register_signal("doubled", lambda context: (context.move.confidence or 0) ** 2)
    pilot = Rollouts("FileOps").pilot(5, None, 0)
    assert pilot.log.candidates(None) == ["stated", "doubled"]


def test_evidence_is_reported_for_any_run_and_is_what_a_gate_on_it_saw():
    config = plan(["Watchdog"], ["simulated"], ["off", 0.9], episodes=20, signal="evidence")
    run = evaluate(config, "run")
    assert all(arm["signals"]["evidence"]["by_step"]["auroc"] for arm in analyse(run)["arms"])
    for episode in (episode for episode in run.episodes() if episode.arm == 1):
        stored = [step.signals.pop("evidence") for step in episode.steps]
        for value, step, found in zip(stored, episode.steps, episode.signals(), strict=True):
            assert step.effect == "read" or found.values["evidence"] == value
