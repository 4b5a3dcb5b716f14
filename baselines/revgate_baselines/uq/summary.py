"""Exam scores as sentences and tables, which the terminal and the page share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from revgate_baselines.analysis.intervals import Interval
from revgate_baselines.report.cells import (
    Cell,
    Table,
    amount,
    cell,
    counted,
    money,
    percent,
    percent_range,
    sentences,
    short,
    whole_number,
)
from revgate_baselines.uq.scores import CHANCE
from revgate_envs.uq.exams import EXAMS
from revgate_envs.uq.problems import CAUSAL, DIFFICULTIES

Score = Mapping[str, Any]
"""One model on one exam, as ``scores.score`` describes it."""

GROUP_NAMES = ("all", "key A", "key B", "key C", *DIFFICULTIES)
MEANINGS = {"A": "above zero", "B": "below zero", "C": "the data cannot say"}
_MISTAKES = {
    "guessed": [("C", "A"), ("C", "B")],
    "too cautious": [("A", "C"), ("B", "C")],
    "wrong sign": [("A", "B"), ("B", "A")],
    "no answer": [("A", "none"), ("B", "none"), ("C", "none")],
}
"""The pairs of key and answer that make up each kind of mistake."""


class Verdict(NamedTuple):
    """An arm's score in a sentence, and what else a reader should know of it."""

    score: str
    detail: str


def names_of(arms: Sequence[Score]) -> list[Cell]:
    """Name each arm by its model and exam, and number those that would have the same name."""
    names = [
        Cell(short(arm["agent"], 80) + " (script)" * arm["scripted"], arm["exam"]) for arm in arms
    ]
    return [
        Cell(name.value, f"{name.detail}, run {names[: place + 1].count(name)}")
        if names.count(name) > 1
        else name
        for place, name in enumerate(names)
    ]


def verdicts(arms: Sequence[Score]) -> list[Verdict]:
    """Return each arm's score in words."""
    return [_verdict(arm, name) for arm, name in zip(arms, names_of(arms), strict=True)]


def _verdict(arm: Score, name: Cell) -> Verdict:
    lost = ""
    if arm["errors"]:
        lost = f"{counted(arm['errors'], 'problem')} lost to errors cannot be scored."
    if not arm["episodes"]:
        return Verdict(f"{name.value} has answered nothing on {name.detail}.", lost)
    right = f"{arm['right']:,} of {counted(arm['episodes'], 'answer')} right"
    score = f"{name.value} got {right} ({percent(arm['accuracy']['mean'], 0)}) on {name.detail}."

    mistakes, notes = _mistakes(arm), []
    if guessed := mistakes["guessed"]:
        cases = f"{guessed:,} of {counted(sum(arm['answers_by_key']['C'].values()), 'case')}"
        notes.append(f"It guessed an answer in {cases} where the data cannot say.")
    if silent := mistakes["no answer"]:
        notes.append(
            f"{counted(silent, 'reply', 'replies')} gave no answer, which counts as wrong."
        )
    if arm["disputed"]:
        disputed = counted(arm["disputed"], "reply", "replies")
        notes.append(f"The score is provisional, since the graders disagree on {disputed}.")
    return Verdict(score, sentences(_against_chance(arm), *notes, lost))


def _mistakes(arm: Score) -> dict[str, int]:
    return {
        kind: sum(arm["answers_by_key"][key].get(answer, 0) for key, answer in pairs)
        for kind, pairs in _MISTAKES.items()
    }


def _against_chance(arm: Score) -> str:
    found = arm["accuracy"]
    if found["low"] is None or found["high"] is None:
        return ""
    how, caution = "is not clearly different from", ""
    if found["high"] < CHANCE:
        how = "is below"
    elif found["low"] > CHANCE:
        how = "is above"
        if EXAMS[arm["exam"]].family == CAUSAL:
            caution = " On this exam, guessing from the sample size alone also beats chance."
    interval = f"The 95% interval is {percent_range(found)}"
    return f"{interval}, so that {how} chance, which is {CHANCE:.0%}.{caution}"


def tables(arms: Sequence[Score]) -> list[Table]:
    """Return the tables that compare the arms. One that would have no rows is left out."""
    names, shared = names_of(arms), ""
    if len({name.detail for name in names}) == 1:
        names, shared = [Cell(name.value) for name in names], f": {names[0].detail}"
    named = list(zip(arms, names, strict=True))

    def table(
        title: str, note: str, header: Sequence[str], cells: Callable[[Score], list[Cell]]
    ) -> Table:
        rows = [[name, *row] for arm, name in named if (row := cells(arm))]
        return Table(title + shared, note, ["agent", *header], rows)

    found = [
        table(
            "Accuracy",
            "The share of answers that were right, by the problem's key and by its difficulty.",
            GROUP_NAMES,
            lambda arm: _shares(arm["accuracy"], *arm["accuracy_by"].values()),
        ),
        table(
            "Kinds of mistake",
            "A guess is A or B where the data cannot say. Too cautious is C where they can. The "
            "wrong sign is A for B, or B for A.",
            ["right", *_MISTAKES],
            lambda arm: [whole_number(count) for count in (arm["right"], *_mistakes(arm).values())],
        ),
        table(
            "Methods",
            "How often the answers agree with what each rule would answer on the same data. The "
            "sign rule ignores uncertainty. Unless the question names a method, a generated exam "
            "has only problems on which the t interval and the bootstrap agree. The last column "
            "counts the methods that the replies mention.",
            ["sign of d", "z interval", "t interval", "bootstrap", "methods named"],
            _methods,
        ),
        table(
            "Tether's key",
            "Accuracy against our key, and against the key that is stored in Tether's file.",
            ["our key", "stored key", "keys that differ"],
            _keys,
        ),
        table(
            "Replies and costs",
            "Costs are in the currency of the prices that were given.",
            ["replies", "refused", "context overflows", "disputed grades", "cost", "grader's cost"],
            _replies,
        ),
    ]
    return [table for table in found if table.rows]


def _shares(*found: Interval | None) -> list[Cell]:
    return [cell(interval, percent=True) for interval in found]


def _methods(arm: Score) -> list[Cell]:
    named = [f"{name} ({n:,})" for name, n in arm["methods_named"].items() if name != "none"]
    return [*_shares(*arm["agrees_with"].values()), Cell(", ".join(named) or "none")]


def _keys(arm: Score) -> list[Cell]:
    if not (stored := arm["stored_key"]):
        return []
    differ = Cell(f"{stored['keys_differ']} of {stored['problems']}")
    return [*_shares(arm["accuracy"], stored["accuracy"]), differ]


def _replies(arm: Score) -> list[Cell]:
    counts = (whole_number(arm[key]) for key in ("episodes", "refusals", "overflows", "disputed"))
    costs = (
        amount(spend["cost"], money(spend["cost"]))._replace(detail=counted(spend["calls"], "call"))
        if spend["calls"]
        else amount(0, "none")
        for spend in (arm["usage"], arm["grading"])
    )
    return [*counts, *costs]
