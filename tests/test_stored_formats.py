"""What a release stored opens, whole, in every later one. Never rewrite a sample: add one."""

import json
import shutil
from pathlib import Path

import pytest

from revgate_agents import Gate
from revgate_agents.gate_file import GateFile
from revgate_baselines.journal import Entry
from revgate_baselines.records import Episode, RunFile
from revgate_baselines.uq.exam_file import Exam, StoredProblem
from revgate_baselines.uq.grading import Grade

SAMPLES = Path(__file__).parent / "samples"
MODELS = {
    m.model_fields["format"].default: m
    for m in (GateFile, RunFile, Episode, Entry, StoredProblem, Grade)
}


def documents():
    for path in sorted(SAMPLES.rglob("*.json*")):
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
    assert found == {(name, version + 1) for name in MODELS for version in range(newest[name])}


def test_each_sample_opens_whole_and_a_newer_version_is_refused():
    for document in documents():
        model = MODELS[document["format"]]
        assert holds(model.from_data(document, "sample").model_dump(mode="json"), document)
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
