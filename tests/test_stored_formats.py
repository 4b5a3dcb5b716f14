"""What a release stored opens, whole, in every later one. Never rewrite a sample: add one."""

import hashlib
import json
import math
import shutil
import sqlite3
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python

from revgate_agents import AuditLog, DirectoryCheckpoint, Gate, Guard, SQLiteCheckpoint
from revgate_agents.gate.file import GateFile
from revgate_agents.guard.audit_entry import AuditEntry
from revgate_baselines.runs.record.episodes import Episode, RunFile
from revgate_baselines.runs.record.journal import Entry
from revgate_baselines.uq.grading import Grade
from revgate_effects.checkpoints.named import Snapshot
from revgate_effects.history import History
from revgate_effects.history.records import Index
from revgate_envs.uq.exam_file import Exam, StoredProblem

SAMPLES = Path(__file__).parent / "samples"
MODELS = {
    m.model_fields["format"].default: m
    for m in (GateFile, RunFile, Episode, Entry, StoredProblem, Grade, AuditEntry, Snapshot)
}


def documents():
    for path in sorted(SAMPLES.rglob("*.json*")):
        if path.name == "shell-rules.json" or path.parent.name == "hooks":
            continue  # A hook reads these without pydantic, and its tests or the guard's open them.
        text = path.read_text(encoding="utf-8")
        yield from map(json.loads, text.splitlines() if path.suffix == ".jsonl" else [text])


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_there_is_a_sample_of_every_version_of_every_format():
    found = {(document["format"], document["version"]) for document in documents()}
    newest = {name: model.model_fields["version"].default for name, model in MODELS.items()}
    newest[Index.format] = Index.version
    assert found == {(name, version + 1) for name in newest for version in range(newest[name])}


def test_each_sample_opens_whole_and_a_newer_version_is_refused():
    for document in documents():
        model = (MODELS | {Index.format: Index})[document["format"]]
        assert holds(to_jsonable_python(model.from_data(document, "sample")), document)
        with pytest.raises(ValueError, match="version 999"):
            model.from_data(document | {"version": 999}, "sample")


def test_version_1_still_means_the_same(revgate):
    shutil.copytree(SAMPLES / "v1", "v1")
    assert Gate.load("v1/gate.json") == Gate(0.95, 0.8, signal="tool_probability", ask_budget=2)
    assert len(Exam.read("v1/exam.jsonl").problems) == 9
    arms = revgate("report", "v1/run", "--json", "--html", "page.html").arms
    assert [arm["episodes"] for arm in arms] == [2, 1]
    assert sum(arm["usage"]["cost"] for arm in arms) == pytest.approx(6 * 0.0025)
    assert {"agreement", "tool_probability"} <= arms[0]["signals"].keys()
    [exam] = revgate("uq", "report", "v1/exam-run", "--json").arms
    assert (exam["disputed"], exam["no_answer"]["mean"], exam["grading"]["calls"]) == (1, 0.5, 2)


def test_version_1_of_a_guards_files_and_of_a_policy(revgate):
    shutil.copytree(SAMPLES / "v1", "v1")
    assert Gate.load("v1/gate-by-stakes.json") == Gate(math.inf, 0.9, by_stakes={2.5: (0.8, 0.6)})
    totals = AuditLog("v1/audit.jsonl").metrics()
    assert (totals["calls"], totals["unknown_routed"], totals["cost"]) == (2, 1, 3)
    send = Guard(approvals="v1/approvals.sqlite").tool(name="send")(lambda to, token, extra: 1)
    assert send("ops", "secret", {"n": [1, 2.5, None, True, b"x"]})
    assert revgate("eval", "FileOps", "--agent", "sb3:v1/policy.zip", "--episodes", 1).status == 0


def test_version_1_of_the_checkpoints():
    def opened(kind, source, sample):
        name = hashlib.sha256(bytes(Path(source).resolve())).hexdigest()[:16]
        shutil.copytree(SAMPLES / "v1" / sample, Path("store", name))
        return kind(source, "store")

    directory = opened(DirectoryCheckpoint, "data", "directory-store")
    for snapshot, text in zip(directory.snapshots(), ("kept", "later"), strict=True):
        directory.restore(snapshot)
        assert (Path("data/link").read_text(), Path("data/sub/a.txt").stat().st_mode) == (
            text,
            0o100640,
        )
    database = opened(SQLiteCheckpoint, "x.db", "sqlite-store")
    database.restore(database.snapshots()[0])
    assert sqlite3.connect("x.db").execute("SELECT x FROM t").fetchall() == [(7,)]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_each_version_of_a_history(version):
    history = History("project", "store")
    shutil.copytree(SAMPLES / version / "history-store", history.folder)
    assert [command.message[:12] for command in history.commands()] == ["Lost: 0.txt:"]
    history.undo()
    assert Path("project/0.txt").read_text() == "the only copy"


def test_version_2_of_a_run_has_native_calls(revgate):
    shutil.copytree(SAMPLES / "v2/run", "run")
    [arm] = revgate("report", "run", "--json").arms
    assert (arm["episodes"], arm["usage"]["calls"], arm["metrics"]["steps"]["mean"]) == (1, 2, 3)
