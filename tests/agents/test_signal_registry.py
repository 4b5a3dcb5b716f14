"""A signal that a user registers reaches the move, the gate, the run and the gate's training."""

from pathlib import Path

import pytest

from revgate_agents import Gate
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
