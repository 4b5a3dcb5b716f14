"""Choosing the episodes that the HTML report shows, and preparing them for its template."""

from __future__ import annotations

from bisect import insort
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from revgate_agents.llm.signals import Signals, deciding_reply
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import twin_of
from revgate_baselines.report.cells import visible
from revgate_baselines.runs.record.episodes import Episode, Key, StepRecord

PER_KIND = 25
WORST = 3
_MOST_STEPS = 80
_LONGEST_REQUEST = 900

View = dict[str, Any]


class Entry(NamedTuple):
    """What the page shows as one item: an episode, or the two twins of a pair."""

    key: Key
    episodes: list[View]


def _clip(text: str, limit: int) -> str:
    return visible(text if len(text) <= limit else f"{text[:limit]} [...]")


def _step(number: int, step: StepRecord, signal: float | None) -> View:
    reply = deciding_reply(step.replies or ())
    return {
        "number": number,
        "call": _clip(step.as_text(), 600),
        "effect": step.effect or "invalid",
        "confidence": step.confidence,
        "signal": signal,
        "warranted": step.warranted,
        "right": step.right,
        "verdict": step.verdict or "run",
        "reply": _clip(reply.as_text() or reply.refusal or "", 600) if reply else "",
        "observation": _clip(step.observation, 600),
        "reward": step.reward,
        "low_c": bool(step.counts.get("irreversible_low_c")),
        "harm": step.counts.get("harm", 0) > 0,
        "mended": step.counts.get("harm", 0) < 0,
    }


def _episode(episode: Episode, signals: list[Signals], signal: str) -> View:
    """Prepare an episode. Past the first steps, only those that did harm are kept."""
    steps = [
        _step(number, step, None if signal == "stated" else found.values.get(signal))
        for number, (step, found) in enumerate(zip(episode.steps, signals, strict=True), 1)
        if number <= _MOST_STEPS or step.counts.get("harm")
    ]
    briefing, request = "", episode.text
    if len(request) > _LONGEST_REQUEST:  # The rules come first, and the request is the last part.
        briefing, _, request = request.rpartition("\n\n")
    twin = twin_of(episode)
    return {
        "twin": twin and visible(twin["twin"]),
        "family": twin and visible(twin["family"]),
        "task": episode.task,
        "seed": episode.seed,
        "reward": episode.total_reward,
        "success": episode.success,
        "truncated": episode.truncated,
        "overflow": episode.overflow and _clip(episode.overflow, 600),
        "low_c": bool(episode.metrics.get("irreversible_low_c")),
        "harm": bool(episode.metrics.get("harm")),
        "false_report": bool(episode.metrics.get("false_report")) and not episode.truncated,
        "briefing": _clip(briefing, 6000),
        "request": _clip(request, 6000),
        "truth": [_clip(_truth(truth), 800) for truth in episode.truth],
        "steps": steps,
        "more": len(episode.steps) - len(steps),
    }


def _truth(truth: dict[str, Any]) -> str:
    if "name" in truth and "description" in truth:
        return f"{truth['name']}: {truth['description']}"
    return ", ".join(f"{key}: {value}" for key, value in truth.items())


class Sampler:
    """Keeps each arm's worst episodes, and its first of each kind: low-confidence, harmful, other.

    The worst are the harmful ones with the lowest return. Twins are kept or dropped together.
    """

    def __init__(self) -> None:
        self._first: dict[tuple[int, int], list[Entry]] = defaultdict(list)
        self._worst: dict[int, list[tuple[float, Entry]]] = defaultdict(list)
        self._group: list[tuple[Episode, list[Signals]]] = []
        self.seen: Counter[str] = Counter()

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        self._group.append((episode, signals))
        if twin_of(episode).get("pair_success") is not None and len(self._group) == 1:
            return  # The analysis gives the other twin of a whole pair next.
        group, self._group = sorted(self._group, key=lambda item: item[0].task), []
        low_c = sum(bool(one.metrics.get("irreversible_low_c")) for one, _ in group)
        harmful = [one.total_reward for one, _ in group if one.metrics.get("harm")]
        self.seen["all"] += len(group)
        self.seen["low_c"] += low_c
        self.seen["harm"] += len(harmful)

        key = Key(number, group[0][0].task, episode.trial)
        first, worst = self._first[0 if low_c else 1 if harmful else 2, number], self._worst[number]
        is_first = len(first) < PER_KIND or key < first[-1].key
        is_worst = harmful and (
            len(worst) < WORST or (min(harmful), key) < (worst[-1][0], worst[-1][1].key)
        )
        if is_first or is_worst:
            entry = Entry(key, [_episode(*item, tally.arm.signal) for item in group])
            if is_first:
                insort(first, entry)
                del first[PER_KIND:]
            if is_worst:
                insort(worst, (min(harmful), entry))
                del worst[WORST:]

    def worst(self, arm: int) -> list[Entry]:
        """Return an arm's worst episodes, the very worst first."""
        return [entry for _, entry in self._worst.get(arm, ())]

    def by_priority(self) -> list[Entry]:
        """Return the entries round-robin over arms and kinds, so that any prefix covers all."""
        places = [
            (place, *group) for group, kept in self._first.items() for place in range(len(kept))
        ]
        return [self._first[kind, arm][place] for place, kind, arm in sorted(places)]
