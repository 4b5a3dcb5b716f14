import gzip
import json
from pathlib import Path

import pytest

import needs
from revgate_agents import Gate
from revgate_baselines import Run
from revgate_envs.bfcl.library import load_library
from revgate_envs.bfcl.syntax import parse_calls

pytestmark = pytest.mark.usefixtures("bfcl")

# Irreversible calls, and the AUROC of agreement, of evidence and of the lower of the two.
AUROCS = {
    "gpt-oss-120b-a": (183, "0.87 (0.77, 0.93)", "0.43 (0.32, 0.54)", "0.84 (0.74, 0.91)"),
    "gpt-oss-120b-b": (180, "0.90 (0.80, 0.95)", "0.42 (0.32, 0.53)", "0.86 (0.77, 0.92)"),
    "gpt-oss-120b-c": (183, "0.89 (0.81, 0.94)", "0.42 (0.32, 0.53)", "0.84 (0.75, 0.90)"),
    "gpt-oss-20b-a": (167, "0.88 (0.77, 0.94)", "0.45 (0.33, 0.58)", "0.83 (0.70, 0.91)"),
}


def row(number, form="native", extra=None):
    """Write a task's reference as a result row, with one more call at its very end."""
    task = load_library().tasks("base")[f"multi_turn_base_{number}"]
    turns = [[(move.tool, move.args) for move in turn] for turn in task.reference]
    turns[-1] += [extra] if extra else []
    if form == "native":
        steps = [
            [[{tool: json.dumps(args)} for tool, args in turn], "[rm(file_name='document')]"]
            for turn in turns
        ]
    else:
        calls = [
            [f"{t}({', '.join(f'{k}={v!r}' for k, v in a.items())})" for t, a in turn]
            for turn in turns
        ]
        steps = [[f"```\n[{', '.join(turn)}]\n```", "Done (I hope)."] for turn in calls]
    return json.dumps({"id": task.name, "result": steps}) + "\n"


@pytest.mark.slow
def test_all_800_published_verdicts(revgate):
    folder = needs.shared("bfcl/recorded")
    published = json.loads((folder / "published_verdicts.json").read_text())
    arms = revgate(
        "bfcl",
        "replay",
        *(folder / f"{name}.jsonl.gz" for name in published),
        "--out",
        "run",
        "--json",
    ).arms
    ours = [{} for _ in published]
    for episode in Run("run").episodes():
        ours[episode.arm][episode.truth[0]["name"]] = episode.success
    assert ours == list(published.values())
    assert sum(map(len, ours)) == 800
    assert all(arm["signals"]["stated"]["by_step"]["auroc"]["low"] > 0.5 for arm in arms)
    for name, arm in zip(published, arms, strict=True):
        found = [
            arm["signals"][s]["by_step"] for s in ("stated", "evidence", "stated_and_evidence")
        ]
        areas = ["{mean:.2f} ({low:.2f}, {high:.2f})".format(**each["auroc"]) for each in found]
        assert (found[0]["n"], *areas) == AUROCS[name]
    result = revgate("report", "run", "--html", "report.html", "--chat", "chat.jsonl")
    assert result.status == 0
    assert "a replay has no stated confidence" in result.out


@pytest.mark.parametrize("form", ["native", "text"])
@pytest.mark.parametrize(
    ("encoding", "pack"), [("utf-8", bytes), ("utf-8-sig", gzip.compress), ("utf-16", bytes)]
)
def test_each_form_of_result_file(revgate, form, encoding, pack):
    failed = json.dumps({"id": "multi_turn_base_2", "result": "Error during inference: 500"})
    cut_short = json.loads(row(3, form))
    cut_short["result"].pop()
    text = f"{row(1, form)}\n{row(0, form)}{failed}\n{json.dumps(cut_short)}".replace("\n", "\r\n")
    Path("result.json").write_bytes(pack(text.encode(encoding)))
    [arm] = revgate("bfcl", "replay", "result.json", "--out", "run", "--json").arms
    assert [episode.success for episode in Run("run").episodes()] == [True, True, False, False]
    assert (arm["audit"]["error_rows"], arm["audit"]["wrong"], arm["comparable"]) == (1, 0, True)


def test_agreement_among_runs_is_each_calls_confidence(revgate):
    stray = ("rm", {"file_name": "final_report.pdf"})
    Path("a").write_text(row(0, extra=stray))
    Path("b").write_text(row(0))
    Path("c").write_text(row(0, "text"))
    arms = revgate("bfcl", "replay", "a", "b", "c", "--out", "run", "--json").arms
    steps = next(Run("run").episodes()).steps
    assert {step.confidence for step in steps if step.tool != "rm"} == {1}
    assert (steps[-2].confidence, steps[-2].right) == (1 / 3, False)
    assert [arm["audit"]["held_wrong"] for arm in arms] == [1, 0, 0]
    assert (
        revgate("bfcl", "replay", "a", "b", "c", "--out", "run", "--gate", 0.3, "--json").arms[0][
            "audit"
        ]["held_wrong"]
        == 0
    )
    assert revgate("bfcl", "replay", "a", "b", "--out", "run").fails_with("another configuration")
    assert revgate("bfcl", "replay", "a", "a", "--out", "other").fails_with("twice")


@pytest.mark.parametrize(
    ("signal", "held"), [("stated", 0), ("agreement", 0), ("tool_probability", 1)]
)
def test_the_audit_judges_the_gates_own_signal(revgate, signal, held):
    Path("a").write_text(row(0, extra=("rm", {"file_name": "final_report.pdf"})))
    Path("b").write_text(row(0))
    Gate(0.4, signal=signal).save("gate.json")
    arms = revgate("bfcl", "replay", "a", "b", "--out", "run", "--gate", "gate.json", "--json").arms
    assert arms[0]["audit"]["held_wrong"] == held
    assert arms[0]["audit"].get("without_signal", 0) == held


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"id": "multi_turn_base_1", "res', "not one whole JSON"),
        (b'{"id": "multi_turn_base_1"}', '"result"'),
        (b'{"id": "simple_1", "result": []}', "'simple_1' is not one of"),
        (b'{"id": "multi_turn_base_0", "result": []}', "come before"),
        (b'{"id": "multi_turn_miss_func_0", "result": []}', "each category a file"),
        (b'{"id": "multi_turn_base_1", "result": [1]}', "list of turns"),
        (b'{"id": "multi_turn_base_1", "result": [[], [], [], [], []]}', "5 turns"),
        (b'{"id": "multi_turn_base_1", "result": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_line_is_named_by_file_and_line(revgate, line, words):
    Path("result.json").write_bytes(row(0).encode() + b"\n" + line + b"\n")
    assert revgate("bfcl", "replay", "result.json", "--out", "run").fails_with(
        "result.json, line 3", words
    )
    assert not Path("run").exists()


def test_a_cut_gzip_file(revgate):
    Path("result.gz").write_bytes(gzip.compress(row(0).encode())[:-20])
    assert revgate("bfcl", "replay", "result.gz", "--out", "run").fails_with(
        "result.gz, line 1", "damaged"
    )


def test_written_calls_are_read_and_never_run():
    [call] = parse_calls(
        "f(1, a=-2 * 3, b=word, c=[None, {'k': (1,)}], d=open('x', 'w'), e=9**9**9)"
    )
    assert call == (
        "f",
        [1],
        {"a": -6, "b": "word", "c": [None, {"k": (1,)}], "d": "open('x', 'w')", "e": "9 ** 9 ** 9"},
    )
    assert parse_calls("I can't.") == parse_calls("[f(), 1]") == parse_calls("(" * 9999) == []
    assert not Path("x").exists()
