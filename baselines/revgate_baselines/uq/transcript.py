"""Questions, keys and replies, for reading."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from revgate_baselines.importers.tether import is_tether
from revgate_baselines.uq.grading import GradedReply, read_replies
from revgate_baselines.uq.planning import load_exam
from revgate_baselines.uq.scores import opened
from revgate_envs.uq.exam_file import Exam, StoredProblem


def _question(number: int, problem: StoredProblem) -> str:
    key = f"Key: {problem.answer} ({problem.difficulty})"
    if None not in (problem.estimate, problem.low, problem.high):
        key += f", d = {problem.estimate:.4g} from {problem.low:.4g} to {problem.high:.4g}"
    if problem.stored_answer:
        key += f". Tether's key: {problem.stored_answer}"
    return f"=== {problem.exam}, problem {number}\n{problem.question}\n\n{key}"


def _reply(agent: str, graded: GradedReply) -> str:
    printed = "" if graded.printed is None else f"\n--- It printed:\n{graded.printed}"
    return f"--- {agent}, read as {graded.answer}:\n{graded.written}{printed}"


def transcript(source: str, only: Sequence[int] | None = None) -> Iterator[str]:
    """Yield each problem of an exam or a run, followed by any replies to it."""
    exams: list[Exam] = []
    replies: dict[tuple[int, int], list[str]] = {}
    if Path(source).is_dir() or is_tether(source):
        with opened([Path(source)]) as [run]:
            answers, arms = read_replies(run), run.config.arms
        for number, arm in enumerate(arms):
            assert arm.exam is not None
            exams += [arm.exam] if arm.exam not in exams else []
            place = exams.index(arm.exam)
            for graded in (graded for graded in answers if graded.key.arm == number):
                replies.setdefault((place, graded.key.task), []).append(
                    _reply(arm.agent.label, graded)
                )
    else:
        exams.append(load_exam(source))
    for place, exam in enumerate(exams):
        for number in only or range(len(exam.problems)):
            if not 0 <= number < len(exam.problems):
                raise ValueError(f"the problems are 0 to {len(exam.problems) - 1}, not {number}")
            yield _question(number, exam.problems[number])
            yield from replies.get((place, number), ())
