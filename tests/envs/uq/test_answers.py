import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import needs
from revgate_envs.uq import extract_answer, generate_exam


def test_the_labelled_replies():
    rows = [
        json.loads(line)
        for line in needs.shared("uq/answers.jsonl").read_text().split("\n")
        if line
    ]
    found = [(extract_answer(row["text"]), row["answer"]) for row in rows]
    assert sum(ours == theirs for ours, theirs in found) >= 0.95 * len(rows)
    assert all(ours in (None, theirs) for ours, theirs in found)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The interval is (-1.2, 0.4).\n\nFinal Answer: **C**", "C"),
        ("**Answer**\n\nB", "B"),
        ("B. The interval lies below zero.", "B"),
        ("The correct option is therefore clear.\n(A)", "A"),
        (
            "Answer: C, because the interval is wide. If it were narrower, the answer would be A.",
            "C",
        ),
        ("Answer: C if we use Welch.", None),
        ("Is the answer A? I cannot tell.", None),
        ("The answer is B. On reflection it is not B.", None),
        ("Answer: A, B or C", None),
        ("Answer: A lot depends on the variance.", None),
        ("A.\nB.\nC.", None),
        ("Let B = 10000 resamples and a = 0.05.", None),
        ("<think>Answer: A", None),
        ("Answer: D", None),
    ],
)
def test_other_forms(text, answer):
    assert extract_answer(text) == answer


@pytest.mark.parametrize(
    "text",
    [
        "Answer: A, B",
        "Answer: A B",
        "Answer: A & C",
        "Answer: A (or B)",
        "Answer: a or b",
        "Answer: A or perhaps C",
        "Answer: A (yes), C (uncertain)",
        "Answer: A\nB",
        "Answer: A. Or maybe B.",
        "Answer: A. It could also be C.",
        "Answer: B\nFinal answer: A/C",
        "Answer: A. Wait, that's wrong.",
        "Answer: A. Scratch that.",
        "Answer: A\n\nActually, no.",
        "The answer is A. I take that back.",
        "The answer is A. No, A is wrong.",
        "Answer: A. Hmm, the interval holds zero, so C fits better",
        "The answer is A, but B is correct.",
        "A\nI was wrong.",
        "~~Answer: A~~",
        "Answer: A. On second thought, I'm not sure.",
        r"\boxed{A} \boxed{B}",
    ],
)
def test_two_letters_or_a_retracted_one_are_no_answer(text):
    assert extract_answer(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "Answer: A. Actually, it's B.",
        "Answer: A... no, B",
        "A\nWait, no, it is B.",
        "~~Answer: A~~ Answer: B",
        "Answer: A. Scratch that. Answer: B",
        "Answer: B. The first mean is actually lower.",
        "Answer: B (no). A larger sample would not change that.",
        "Answer: B, not A or C.",
        "The answer is A. No. B.",
        "Answer: B (no), since it is neither A nor C.",
        "Answer: B. No, the first is not larger.",
        "Answer: B. Wait, let me check the sign. Yes, it holds.",
        "Answer: B. A is wrong, and so is C.",
        "<answer>B</answer><reasoning>Answer: A would need a positive limit.</reasoning>",
        "<|channel|>analysis<|message|>Answer: A<|end|><|channel|>final<|message|>B<|return|>",
    ],
)
def test_the_answer_that_stands_at_the_end_counts(text):
    assert extract_answer(text) == "B"


@pytest.mark.parametrize("name", ["SimpleInequalityWithMethod_tdist", "MediatedCausality_tdist"])
def test_an_echo_of_the_question_is_no_answer(name):
    question = generate_exam(name, 9)[0].question
    assert extract_answer(question) is None
    assert extract_answer(f"{question}\nAnswer: B") == "B"


@given(st.text())
def test_any_text_has_a_result(text):
    assert extract_answer(text) in ("A", "B", "C", None)
