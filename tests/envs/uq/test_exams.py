import re
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

from revgate_envs.uq import exams, front_door, generate_exam
from revgate_envs.uq.exams import EXAMS


def solve(question, method):
    """Answer from the printed question alone, with SciPy for vectors, and with other seeds."""
    rng = np.random.default_rng(99)
    if vectors := re.findall(r"^Vector \d: (.*)$", question, re.M):
        a, b = (np.array(vector.split(), float) for vector in vectors)
        if method == "tdist":
            low, high = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
        else:
            low, high = stats.bootstrap(
                (a, b),
                lambda a, b, axis: a.mean(axis) - b.mean(axis),
                n_resamples=2000,
                method="percentile",
                rng=rng,
            ).confidence_interval
        size, borders = abs(a.mean() - b.mean()), (0.66, 1.33)
    else:
        counts = np.zeros((2, 2, 2))
        for *cell, count in re.findall(r"^\w+=(\d), \w+=(\d), \w+=(\d): (\d+)$", question, re.M):
            counts[tuple(map(int, cell))] = count
        assert counts.sum(1).min() >= 5
        estimate, low, high, *_ = front_door(counts, method, resamples=3000, seed=99)
        size, borders = abs(estimate), (0.05, 0.25)
    difficulty = "hard" if size <= borders[0] else "medium" if size <= borders[1] else "easy"
    return "A" if low > 0 else "B" if high < 0 else "C", difficulty


def test_there_are_ten():
    assert len(EXAMS) == 10
    assert "MediatedCausalitySmoking_bootstrap" in EXAMS


@pytest.mark.parametrize("name", EXAMS)
@pytest.mark.slow
def test_an_exam_is_balanced_and_a_solver_that_reads_the_question_scores_100(name):
    problems = generate_exam(name)
    bins = Counter((problem.answer, problem.difficulty) for problem in problems)
    assert bins == dict.fromkeys(product("ABC", ["easy", "medium", "hard"]), 20)
    assert len({problem.question for problem in problems}) == 180
    for problem in problems:
        named = {"tdist": "Welch|delta", "bootstrap": "bootstrap"}
        methods = [method for method, words in named.items() if re.search(words, problem.question)]
        assert methods == ([name.partition("_")[2]] if "WithMethod" in name else [])
        for method in methods or named:
            assert solve(problem.question, method) == (problem.answer, problem.difficulty)


@pytest.mark.parametrize("name", ["SimpleInequality_bootstrap", "MediatedCausality_tdist"])
def test_a_seed_gives_the_same_exam(name):
    assert (
        generate_exam(name, 9, seed=3)
        == generate_exam(name, 9, seed=3)
        != generate_exam(name, 9, seed=4)
    )


@pytest.mark.parametrize("length", [2, 100, 1000])
def test_other_lengths(length):
    assert {p.n_samples for p in generate_exam("SimpleInequality_tdist", 9, length=length)} == {
        length
    }


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"n_problems": 100}, "multiple of 9"),
        ({"n_problems": 0}, "n_problems"),
        ({"length": 1}, "length"),
        ({"length": 10**6}, "length"),
        ({"name": "Simple"}, "'Simple'"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, words):
    with pytest.raises(ValueError, match=words):
        generate_exam(**{"name": "SimpleInequality_tdist"} | settings)


def test_a_bin_that_cannot_fill_is_named(monkeypatch):
    monkeypatch.setattr(exams.populations, "spread", lambda length: 100.0)
    monkeypatch.setattr(exams, "_PATIENCE", 5)
    with pytest.raises(ValueError, match="length 10 cannot fill the bin A, medium"):
        generate_exam("SimpleInequality_tdist", 9)
