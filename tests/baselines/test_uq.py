import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import needs
from revgate_baselines import Run
from revgate_baselines.uq.methods import named_method
from revgate_envs.uq import generate_exam
from revgate_envs.uq.exam_file import Exam

NAME = "SimpleInequality_tdist"
SOLUTION = """Here it is.
```python
from scipy import stats
a, b = {vectors}
low, high = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
print("Answer:", "A" if low > 0 else "B" if high < 0 else "C")
```"""


def vectors(messages):
    lines = messages[0]["content"].splitlines()
    return [list(map(float, line.split()[2:])) for line in lines if line.startswith("Vector")]


def by_sign(messages, seed):
    a, b = vectors(messages)
    return f"A z-test would do. Answer: {'A' if sum(a) > sum(b) else 'B'}"


@pytest.fixture
def sit(revgate, server):
    assert revgate("uq", "generate", NAME, "--problems", 9, "--out", "exam.jsonl").status == 0
    server.policy = by_sign
    model = ["--agent", "openai:m", "--base-url", server.url]
    return lambda *flags: revgate(
        "uq", "run", "exam.jsonl", *model, "--out", "run", "--json", *flags
    )


@pytest.mark.parametrize("name", [NAME, "MediatedCausalitySmoking_tdist"])
def test_generate_writes_the_exam_and_its_plots(revgate, name):
    path = revgate(
        "uq", "generate", name, "--problems", 9, "--seed", 2, "--plots", "plots"
    ).out.strip()
    assert [stored.problem() for stored in Exam.read(path).problems] == generate_exam(name, 9, 2)
    assert [plot.read_bytes()[1:4] for plot in Path("plots").iterdir()] == [b"PNG"] * 9
    assert revgate("uq", "generate", name, "--problems", 18, "--out", path).fails_with("exists")
    assert revgate("uq", "generate", name, "--problems", 10).fails_with("multiple of 9")


def test_a_model_is_scored_by_answer_and_by_method(revgate, server, sit):
    [arm] = sit().arms
    by = {group: found["mean"] for group, found in arm["accuracy_by"].items()}
    assert by == pytest.approx(
        {"A": 1, "B": 1, "C": 0, "easy": 2 / 3, "medium": 2 / 3, "hard": 2 / 3}
    )
    assert (arm["guessed"]["mean"], arm["methods_named"], arm["provisional"]) == (
        1,
        {"z": 9},
        False,
    )
    assert (arm["agrees_with"]["sign"]["mean"], arm["agrees_with"]["t"]["mean"]) == (
        1,
        pytest.approx(2 / 3),
    )
    body = server.requests[0]["body"]
    assert ([m["role"] for m in body["messages"]], "response_format" in body) == (["user"], False)

    assert sit().arms == [arm]
    assert len(server.requests) == 9
    assert "got 6 of 9 answers right" in revgate("uq", "report", "run").out
    shown = revgate("uq", "show", "run", "--problem", 3).out
    assert all(
        words in shown for words in ("problem 3\n", "Vector 1:", "Key: ", "A z-test would do")
    )
    assert (
        revgate("report", "run", "--json", "--chat", "chat.jsonl").arms[0]["metrics"]["success"]
        == arm["accuracy"]
    )
    assert (
        json.loads(Path("chat.jsonl").read_text().splitlines()[0])["messages"][:1]
        == body["messages"]
    )


def test_refusals_are_counted_and_a_grader_is_shown_no_reasoning(revgate, server, sit):
    choice = {"message": {"content": None, "refusal": "Not this."}, "finish_reason": "stop"}
    server.fault = {1: (200, {"choices": [choice]})}.get
    server.policy = lambda *_: "<think>A draft. Answer: A</think>Answer: C"
    assert sit().arms[0]["refusals"] == 1
    server.policy = lambda *_: '<think>{"answer": "A"}</think>{"answer": "C"}'
    grader = ["--grader", "openai:g", "--base-url", server.url, "--json"]
    assert revgate("uq", "grade", "run", *grader).arms[0]["disputed"] == 1  # The refused one.
    assert "draft" not in json.dumps(server.requests[9:])


@pytest.mark.parametrize("provider", ["deepseek", "anthropic", "gemini"])
def test_any_provider_can_sit_an_exam(revgate, server, sit, provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "dummy")
    server.provider, server.policy = provider, lambda *_: "Answer: C"
    url = server.root if provider == "gemini" else server.url
    [arm] = revgate(
        "uq", "run", "exam.jsonl", "--agent", f"{provider}:m", "--base-url", url, "--json"
    ).arms
    assert arm["accuracy"]["mean"] == pytest.approx(1 / 3)


def test_code_is_run_and_its_errors_are_fed_back(server, sit):
    needs.program("bwrap")
    mistakes = ["```python\nprint(nonsense)\n```", "```\nprint('thinking')\n```"]

    def policy(messages, seed):
        attempt = len(messages) // 2
        return mistakes[attempt] if attempt < 2 else SOLUTION.format(vectors=vectors(messages))

    server.policy = policy
    [arm] = sit("--code", "--episodes", 2).arms
    assert (arm["accuracy"]["mean"], arm["methods_named"], arm["usage"]["calls"]) == (
        1,
        {"Welch": 2},
        6,
    )
    feedback = [message["content"] for message in server.requests[2]["body"]["messages"][2::2]]
    assert "NameError" in feedback[0]
    assert "printed no answer" in feedback[1]


def test_ten_failed_attempts_are_no_answer(server, sit):
    needs.program("bwrap")
    server.policy = lambda *_: "print('Answer: A'); 1 / 0"
    [arm] = sit("--code", "--episodes", 1).arms
    assert (arm["no_answer"]["mean"], arm["usage"]["calls"]) == (1, 10)


def test_without_isolation_code_needs_the_users_consent(server, sit, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    server.policy = lambda *_: "print('Answer: A')"
    assert sit("--code").fails_with("cannot be isolated", "--unsafe-code")
    assert not server.requests
    assert sit("--unsafe-code", "--episodes", 1).arms[0]["no_answer"]["mean"] == 0


def test_disagreements_make_a_grade_provisional_until_they_are_reviewed(
    revgate, server, sit, monkeypatch
):
    keys = [problem.answer for problem in Exam.read("exam.jsonl").problems]
    replies = iter(["The data \x1b[2J do not say."] * 2 + [f"Answer: {key}" for key in keys[2:]])
    server.policy = lambda *_: next(replies)
    assert sit().arms[0]["accuracy"]["mean"] == 7 / 9

    server.policy = lambda messages, _: json.dumps(
        {"answer": messages[1]["content"][-1].replace(".", "C")}
    )
    grade = ["uq", "grade", "run", "--grader", "openai:g", "--base-url", server.url, "--json"]
    prices = ["--input-price", 2, "--output-price", 10]
    assert revgate(*grade, *prices, "--max-cost", 0.007).fails_with("reached --max-cost")
    [arm] = revgate(*grade).arms
    assert (arm["provisional"], arm["disputed"], len(server.requests)) == (True, 2, 18)
    assert arm["grading"]["cost"] == pytest.approx(9 * 0.0025)

    for key, left in ((keys[0], 1), (keys[1], 0)):
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"what\n{key}\n"))
        assert "\x1b" not in revgate("uq", "review", "run").out
        [arm] = revgate("uq", "report", "run", "--json").arms
        assert (arm["disputed"], arm["provisional"], arm["accuracy"]["mean"]) == (
            left,
            bool(left),
            (9 - left) / 9,
        )


@pytest.mark.parametrize(
    ("reply", "method"),
    [
        ("I can't run a bootstrap here, so I use Welch's t-test.", "Welch"),
        ("samples = rng.choice(a, (9999, 10))", "bootstrap"),
        ("d ± 1.96 * se", "z"),
        ("a = [0.12, 1.96, -3.40]", "none"),
    ],
)
def test_the_method_that_a_reply_names(reply, method):
    assert named_method(reply) == method


def test_tethers_files_are_scored_against_both_keys(revgate):
    folder = needs.shared("uq")
    files = [f"{NAME}_0.npz", "MediatedCausality_tdist_0.npz", f"{NAME}_WizardMath-7B-V1.1_0.npz"]
    blank, causal, completed = revgate(
        "uq", "report", *(folder / name for name in files), "--json"
    ).arms
    assert (
        blank["episodes"],
        blank["stored_key"]["keys_differ"],
        causal["stored_key"]["problems"],
    ) == (0, 38, 180)
    # The model says A to everything, after echoing the question.
    assert completed["stored_key"]["accuracy"]["mean"] == 1 / 3 > completed["accuracy"]["mean"]
    assert completed["accuracy_by"]["A"]["mean"] == 1
    revgate("uq", "grade", folder / files[2], "--out", "run")
    assert next(Run("run").episodes()).steps[0].replies[0].content.startswith("A.")
    [optimal] = revgate("uq", "run", folder / files[0], "--agent", "optimal", "--json").arms
    assert optimal["stored_key"]["accuracy"]["mean"] == (180 - 38) / 180


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"responses": np.array(["A"], dtype=object)}, "pickled"),
        ({"responses": np.array(["A", "B"])}, '"responses"'),
        ({"name": np.array(["Other"])}, "'Other'"),
        ({"question": np.array(["Why?"])}, "Vector 1"),
        ({"solution": np.array(["Z"])}, "stored_answer"),
    ],
)
def test_a_bad_npz_file(revgate, changes, words):
    fields = {
        "name": NAME,
        "question": "Vector 1: 1 2e0 Vector 2: -3 .5",
        "solution": "C",
        "difficulty": "easy",
    }
    np.savez("file.npz", **{key: np.array([value]) for key, value in fields.items()} | changes)
    assert revgate("uq", "report", "file.npz").fails_with("file.npz", words)


def test_a_bad_exam_file_is_named_by_line(revgate, sit):
    rows = Path("exam.jsonl").read_text().splitlines()
    Path("exam.jsonl").write_text(
        "\r\n".join([rows[0], "", rows[1].replace('"version":1', '"version":2')])
    )
    assert sit().fails_with("exam.jsonl, line 3", "version 2")
