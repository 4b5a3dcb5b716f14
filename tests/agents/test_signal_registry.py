"""A signal that a user registers reaches the move, the gate, the run and the gate's training."""

from pathlib import Path

import pytest

from revgate_agents import Gate, Guard
from revgate_agents.confidence import PastStep, register_signal
from revgate_agents.confidence.signals import (
    dump_signals,
    import_signal,
    load_signals,
    signal_names,
    signals_to_record,
    unregister_signal,
    with_signals,
)
from revgate_agents.llm.chat import Reply
from revgate_agents.llm.signals import with_replies
from revgate_baselines import Run
from revgate_envs import Move

MOVE = Move("rm", {"path": "a"}, 0.8)


@pytest.fixture(autouse=True)
def _restore_the_registry():
    before = signal_names()
    yield
    for name in set(signal_names()) - set(before):
        unregister_signal(name)


def test_a_signal_sees_the_move_the_history_and_the_replies_and_is_computed_once():
    seen = []

    @register_signal("mine")
    def mine(context):
        seen.append(context)
        return context.move.confidence / 2

    history = [PastStep(Move("ls"))]
    move = with_signals(with_replies(MOVE, [Reply(content="Hi")]), history, target="a")
    assert not seen
    assert signals_to_record(move)["mine"] == 0.4
    again = with_signals(move, history, target="a").with_confidence(0.1)
    assert Gate(signal="mine").reads(again) == 0.4
    [context] = seen
    assert (context.history, context.target) == (tuple(history), "a")
    assert context.replies[0].content == "Hi"


def test_an_agents_own_value_counts_only_where_the_function_gives_none():
    register_signal("strict", lambda context: 0.1)
    register_signal("silent", lambda context: None)
    register_signal("wild", lambda context: 7)
    claimed = Move("rm", signals={"strict": 1.0, "silent": 0.5, "own": 0.3, "bad": "high"})
    assert signals_to_record(with_signals(claimed)) == {"strict": 0.1, "silent": 0.5, "own": 0.3}


def test_a_signal_can_be_kept_out_of_runs_that_do_not_judge_it():
    register_signal("costly", lambda context: 0.5, record=False)
    assert signals_to_record(with_signals(MOVE)) == {}
    assert signals_to_record(with_signals(MOVE), "costly") == {"costly": 0.5}


def test_a_signal_that_fails_is_named():
    register_signal("faulty", lambda context: context.move.args["nothing"])
    with pytest.raises(ValueError, match="signal faulty failed with KeyError"):
        Gate(signal="faulty").reads(with_signals(MOVE))


@pytest.mark.parametrize("name", ["stated", "agreement", "", "two words", "a:b"])
def test_a_name_that_is_taken_or_malformed_is_refused(name):
    with pytest.raises(ValueError, match="name"):
        register_signal(name, lambda context: 1.0)


def test_a_closure_can_be_sent_to_another_process():
    value = 0.25
    register_signal("closure", lambda context: value)
    sent = dump_signals()
    unregister_signal("closure")
    load_signals(sent)
    assert signals_to_record(with_signals(MOVE)) == {"closure": 0.25}


def test_a_signal_is_imported_by_its_module_and_name(monkeypatch):
    Path("plain_signals.py").write_text("def half(context):\n    return 0.5\n")
    monkeypatch.syspath_prepend(Path.cwd())
    assert import_signal("plain_signals:half") == "half"
    assert with_signals(MOVE).signals["half"] == 0.5
    with pytest.raises(ValueError, match="neither registers nor defines whole"):
        import_signal("plain_signals:whole")
    with pytest.raises(ValueError, match="No module named 'nowhere'"):
        import_signal("nowhere:half")


SIGNAL_MODULE = """
from revgate_agents.confidence import register_signal

@register_signal("{name}")
def patience(context):
    return min(1.0, 0.3 + len(context.history) / 10)
"""


@pytest.mark.parametrize(
    ("name", "flags"), [("scripted", []), ("in_workers", ["--workers", 1]), ("of_a_model", None)]
)
def test_a_signal_goes_from_the_command_line_to_the_gate_the_report_and_training(
    revgate, server, monkeypatch, name, flags
):
    Path(f"{name}.py").write_text(SIGNAL_MODULE.format(name=name))
    monkeypatch.syspath_prepend(Path.cwd())
    if flags is None:
        flags = ["--agent", "openai:m", "--base-url", server.url]
    gates = ["--gate", "off", "--gate", "0.55:0.55", "--signal", f"{name}:{name}"]
    result = revgate("eval", "FileOps", *flags, *gates, "--episodes", 12, "--out", "run")
    assert result.status == 0, result.err
    unregister_signal(name)  # What follows has only the run's files.

    episodes = list(Run("run").episodes())
    assert all(episode.steps[0].signals[name] == 0.3 for episode in episodes)
    steps = [step for episode in episodes if episode.arm == 1 for step in episode.steps]
    judged = [step for step in steps if step.effect == "irreversible"]
    ran = [step.signals[name] for step in judged if step.verdict == "run"]
    assert min(ran) >= 0.55
    assert len(ran) < len(judged)

    arms = revgate("report", "run", "--json", "--steps-csv", "steps.csv").arms
    assert all(name in arm["signals"] for arm in arms)
    assert name in Path("steps.csv").read_text().partition("\n")[0]
    fitted = revgate("train-gate", "run", "--signal", name, "--out", "gate.json")
    assert fitted.status == 0, fitted.err
    assert Gate.load("gate.json").signal == name


@pytest.mark.slow
def test_a_signal_reaches_a_live_fit_and_a_guard(revgate):
    register_signal("doubt", lambda context: (context.move.confidence or 0) / 2)
    live = ["--env", "FileOps", "--episodes", 40]
    fitted = revgate("train-gate", *live, "--signal", "doubt", "--out", "g")
    assert fitted.status == 0, fitted.err
    assert Gate.load("g").signal == "doubt"

    guard = Guard(gate=Gate(0.45, signal="doubt"))
    send = guard.tool(name="send")(lambda to: "sent")
    assert send("ops", confidence=0.95)
    assert not send("all", confidence=0.85)
