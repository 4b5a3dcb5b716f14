"""The evidence signal: has the agent looked at what it is about to change?

It is computed from the episode's earlier steps alone, so an agent cannot raise it by claiming to be
sure. The things that a step reads or changes are called its *subjects*. A subject is a name, or a
POSIX path, where a folder contains its files and "." is the root.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from revgate_agents.confidence.signals import PastStep, SignalContext, register_signal
from revgate_envs.moves import Effect, Move

EVIDENCE = "evidence"
STATED_AND_EVIDENCE = "stated_and_evidence"
EVIDENCE_SIGNALS = EVIDENCE, STATED_AND_EVIDENCE

# With the default thresholds, the first value is high, the second low, and the others undecided.
LOOKED, LOOKED_NEARBY, NOT_LOOKED, LOOK_FAILED = 1.0, 0.8, 0.5, 0.2
RETRY_FACTOR = 0.5

UNNAMED = ""
"""The subject of a step that names none. It contains every other subject."""

_SHOW_NOTHING = frozenset({"snapshot", "skip", "finish", "end_turn", "give_up"})
_ERRORS = ("Error", '{"error"')
_LONGEST_NAME = 256


def evidence(context: SignalContext) -> float:
    """Whether the agent has looked at what it is about to change, since that last changed.

    A subject scores 1 if the agent has read it, and 0.8 if it has read a part of it or what
    contains it. It scores 0.5 if the agent has not looked, and 0.2 if the read failed. The signal
    is the lowest score among the move's subjects. It is halved if the same change was held or
    failed before, and the agent has not looked at any of its subjects since.
    """
    if context.effect is Effect.READ:
        return LOOKED
    subjects = changed_by(context)
    looks, changes, attempt = _Latest(), _Latest(), _NEVER
    for number, step in enumerate(context.history):
        if step.effect is Effect.READ:
            looks.add(read_by(step) if step.ran else (), _Moment(number, step.failed))
        elif step.effect is not None:
            touched = changed_by(step)
            if step.verdict == "route":  # A check on these subjects ran in the move's place.
                looks.add(touched, _Moment(number, step.failed))
            elif step.ran or step.verdict == "stand_in":
                changes.add(touched, _Moment(number))
            if (step.move.tool, touched) == (context.move.tool, subjects):
                attempt = _Moment(number, step.failed or not step.ran)
    value = min(_support(subject, looks, changes) for subject in subjects)
    latest = (find(subject) for subject in subjects for find in (looks.at, looks.near))
    looked_since = any(look.number >= attempt.number and not look.failed for look in latest)
    return value * RETRY_FACTOR if attempt.failed and not looked_since else value


def stated_and_evidence(context: SignalContext) -> float:
    """The lower of the stated confidence and the evidence, and 0 if no confidence was stated."""
    return evidence_signals(context)[STATED_AND_EVIDENCE]


def evidence_signals(context: SignalContext) -> dict[str, float]:
    """Return both signals, from one pass over the history."""
    value = evidence(context)
    return {EVIDENCE: value, STATED_AND_EVIDENCE: min(context.move.confidence or 0.0, value)}


register_signal(EVIDENCE, evidence, record=False)
register_signal(STATED_AND_EVIDENCE, stated_and_evidence, record=False)


class _Moment(NamedTuple):
    """A step's place in the history, and whether it failed."""

    number: int
    failed: bool = False


_NEVER = _Moment(-1)


class _Latest:
    """The latest step that touched each subject."""

    def __init__(self) -> None:
        self._at: dict[str, _Moment] = {}
        self._inside: dict[str, _Moment] = {}

    def add(self, subjects: Iterable[str], moment: _Moment) -> None:
        for subject in subjects:
            self._at[subject] = moment
            for container in _containers(subject):
                self._inside[container] = moment

    def at(self, subject: str) -> _Moment:
        return self._at.get(subject, _NEVER)

    def near(self, subject: str) -> _Moment:
        """Return the latest step on the subject, on a part of it, or on what contains it."""
        around = map(self.at, (subject, *_containers(subject)))
        return max(self._inside.get(subject, _NEVER), *around)


def _containers(subject: str) -> Iterator[str]:
    while subject != UNNAMED:
        subject = UNNAMED if subject == "." else subject.rpartition("/")[0] or "."
        yield subject


def _support(subject: str, looks: _Latest, changes: _Latest) -> float:
    changed = changes.near(subject)
    for look, value in ((looks.at(subject), LOOKED), (looks.near(subject), LOOKED_NEARBY)):
        if look.number > changed.number:
            return LOOK_FAILED if look.failed else value
    return NOT_LOOKED


def read_by(step: PastStep | SignalContext) -> frozenset[str]:
    """Return what a read looks at: as declared, or else its target, or else its arguments."""
    if step.looks_at is not None:
        return frozenset(step.looks_at)
    if step.move.tool in _SHOW_NOTHING:
        return frozenset()
    return frozenset(_names(step.target) or _names(step.move.args) or [UNNAMED])


def changed_by(step: PastStep | SignalContext) -> frozenset[str]:
    """Return what a move changes: as declared, or else its target, or else its first argument."""
    if step.changes is not None:
        return frozenset(step.changes or [UNNAMED])
    firsts = (names for value in step.move.args.values() if (names := _names(value)))
    return frozenset(_names(step.target) or next(firsts, [UNNAMED]))


def _names(value: Any, depth: int = 2) -> list[str]:
    """Return the short texts and the integers in a value, which may each name something."""
    if isinstance(value, Mapping | list | tuple) and depth:
        items = value.values() if isinstance(value, Mapping) else value
        return [name for item in items for name in _names(item, depth - 1)]
    if isinstance(value, str) and 0 < len(value) <= _LONGEST_NAME:
        return [posixpath.normpath(value)]
    return [str(value)] if type(value) is int and value.bit_length() < _LONGEST_NAME else []


def has_failed(observation: object, reported: bool | None) -> bool:
    """Say whether a step failed. If the env did not report that, look for an error in the text."""
    if reported is not None:
        return bool(reported)
    return isinstance(observation, str) and observation.startswith(_ERRORS)


def over_steps(steps: Sequence[Any]) -> list[dict[str, float]]:
    """Return both signals for each ``StepRecord`` of an episode, and none for a read."""
    history: list[PastStep] = []
    values = []
    for step in steps:
        move, verdict = Move(step.tool, step.args, step.confidence), step.verdict
        effect = Effect[step.effect.upper()] if step.effect else None
        context = SignalContext(move, effect, step.target, history)
        values.append({} if effect in (None, Effect.READ) else evidence_signals(context))
        # Behind a gate, its notice comes first, on a line of its own.
        ran = not step.counts.get("held")
        text = step.observation if ran else step.observation.partition("\n")[2]
        failed = has_failed(text, None)
        history.append(PastStep(move, effect, step.target, text, ran, failed, verdict=verdict))
    return values
