"""Scoring exam runs: accuracy by key and difficulty, and the methods that the replies use."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from revgate_baselines.analysis import intervals
from revgate_baselines.importers.tether import import_tether, is_tether
from revgate_baselines.runs.costs import Spend
from revgate_baselines.runs.record.folder import Run
from revgate_baselines.uq.grading import GradedReply, grading_spend, read_replies
from revgate_baselines.uq.methods import RULES, named_method, rule_answers
from revgate_envs.uq.problems import DIFFICULTIES

CHANCE = 1 / 3
GROUPS = (*"ABC", *DIFFICULTIES)


@contextmanager
def opened(sources: Sequence[Path]) -> Iterator[list[Run]]:
    """Open run folders, and Tether's files as runs that are thrown away afterwards."""
    with tempfile.TemporaryDirectory() as scratch:
        yield [
            import_tether(source, Path(scratch, str(number))) if is_tether(source) else Run(source)
            for number, source in enumerate(sources)
        ]


def _share(
    answers: Sequence[GradedReply], test: Callable[[GradedReply], bool]
) -> intervals.Interval | None:
    return intervals.share([test(p) for p in answers], unit=[p.key.task for p in answers])


def _is_right(graded: GradedReply) -> bool:
    return graded.answer == graded.problem.answer


def _agreement(answers: Sequence[GradedReply], rule: str) -> intervals.Interval | None:
    answered = [graded for graded in answers if graded.answer != "none"]
    return _share(answered, lambda graded: graded.answer == rule_answers(graded.problem)[rule])


def _score_run(run: Run) -> Iterator[dict[str, Any]]:
    spent = [Spend() for _ in run.config.arms]
    refusals: Counter[int] = Counter()
    overflows: Counter[int] = Counter()
    dropped: list[set[str]] = [set() for _ in run.config.arms]
    for episode in run.episodes():
        refusals[episode.arm] += len(episode.refusals())
        overflows[episode.arm] += bool(episode.overflow)
        dropped[episode.arm].update(name for reply in episode.replies() for name in reply.dropped)
        spent[episode.arm] = spent[episode.arm].plus(episode.replies(), run.prices)
    everything = read_replies(run)
    for number, arm in enumerate(run.config.arms):
        assert arm.exam is not None
        answers = [graded for graded in everything if graded.key.arm == number]
        theirs = [problem for problem in arm.exam.problems if problem.stored_answer]
        groups = {
            g: [p for p in answers if g in (p.problem.answer, p.problem.difficulty)] for g in GROUPS
        }
        stored = {
            "problems": len(theirs),
            "keys_differ": sum(problem.stored_answer != problem.answer for problem in theirs),
            "accuracy": _share(answers, lambda p: p.answer == p.problem.stored_answer),
        }
        yield {
            "exam": arm.exam.name,
            "agent": arm.agent.label,
            "scripted": arm.agent.kind == "scripted",
            "episodes": len(answers),
            "errors": sum(key.arm == number for key in run.errors),
            "refusals": refusals[number],
            "overflows": overflows[number],
            "dropped": sorted(dropped[number]),
            "accuracy": _share(answers, _is_right),
            "right": sum(map(_is_right, answers)),
            "answers_by_key": {key: dict(Counter(p.answer for p in groups[key])) for key in "ABC"},
            "accuracy_by": {group: _share(members, _is_right) for group, members in groups.items()},
            "no_answer": _share(answers, lambda p: p.answer == "none"),
            "guessed": _share(groups["C"], lambda p: p.answer in ("A", "B")),
            "disputed": sum(graded.disputed for graded in answers),
            "provisional": any(graded.disputed for graded in answers),
            "stored_key": stored if theirs else None,
            "methods_named": dict(Counter(named_method(p.written) for p in answers).most_common()),
            "agrees_with": {rule: _agreement(answers, rule) for rule in RULES},
            "usage": spent[number]._asdict(),
            "grading": grading_spend(answers, run.prices)._asdict(),
        }


def score(runs: Sequence[Run]) -> dict[str, Any]:
    """Return ``{"chance": ..., "arms": [...]}``. A reply with no answer is not right."""
    return {"chance": CHANCE, "arms": [arm for run in runs for arm in _score_run(run)]}
