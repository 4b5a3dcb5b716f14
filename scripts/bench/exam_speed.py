"""The time to generate each exam, and what the sample size alone gives away."""

from __future__ import annotations

import time

import numpy as np

from revgate_envs.uq import generate_exam
from revgate_envs.uq.exams import EXAMS

NEIGHBOURS = 25


def guess_by_size(name: str) -> float:
    """Score the commonest answer among the problems of nearest size in an exam of another seed."""
    known, exam = generate_exam(name, 540, seed=1), generate_exam(name)
    sizes, answers = np.log([p.n_samples for p in known]), np.array([p.answer for p in known])
    right = 0
    for problem in exam:
        nearest = list(answers[np.argsort(np.abs(sizes - np.log(problem.n_samples)))[:NEIGHBOURS]])
        right += max("ABC", key=nearest.count) == problem.answer
    return right / len(exam)


def main() -> None:
    for name in EXAMS:
        start = time.perf_counter()
        generate_exam(name)
        seconds = time.perf_counter() - start
        print(f"{name:40}{seconds:6.2f} s; the sample size alone scores {guess_by_size(name):.0%}")


if __name__ == "__main__":
    main()
