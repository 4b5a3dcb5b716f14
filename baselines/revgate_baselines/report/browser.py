"""Choosing the episodes that the HTML report shows, and preparing them for its template."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from revgate_agents.llm.signals import Signals, deciding_reply
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.report.tables import visible
from revgate_baselines.runs.record.episodes import Episode, StepRecord
from revgate_envs import Move

PER_KIND = 25
_MOST_STEPS = 80


def _clip(text: str, limit: int) -> str:
    return visible(text if len(text) <= limit else f"{text[:limit]} [...]")


def _step(step: StepRecord, signal: float | None) -> dict[str, Any]:
    reply = deciding_reply(step.replies or ())
    return {
        "call": _clip(str(Move(step.tool, step.args)), 300) if step.tool else "(unreadable)",
        "effect": step.effect or "invalid",
        "confidence": step.confidence,
        "signal": signal,
        "warranted": step.warranted,
        "right": step.right,
        "verdict": step.verdict or "run",
        "reply": _clip(reply.content or reply.refusal or "", 600) if reply else "",
        "observation": _clip(step.observation, 600),
        "reward": step.reward,
        "low_c": bool(step.counts.get("irreversible_low_c")),
        "harm": bool(step.counts.get("harm")),
    }


class _Kept(NamedTuple):
    rank: tuple[int, int]
    view: dict[str, Any]


class Sampler:
    """Keeps each arm's first episodes of each kind: low-confidence, harmful, the rest."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], list[_Kept]] = defaultdict(list)
        self.seen: Counter[str] = Counter()

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        low_c, harm = (bool(episode.metrics.get(key)) for key in ("irreversible_low_c", "harm"))
        self.seen.update(all=1, low_c=low_c)
        heap = self._kept[number, 0 if low_c else 1 if harm else 2]
        rank = -episode.task, -episode.trial
        if len(heap) == PER_KIND and rank < heap[0].rank:
            return
        name = tally.arm.gate.signal if tally.arm.gate else "stated"
        steps = [
            _step(step, None if name == "stated" else found.values.get(name))
            for step, found in zip(episode.steps[:_MOST_STEPS], signals, strict=False)
        ]
        view = {
            "arm": number,
            "task": episode.task,
            "trial": episode.trial,
            "seed": episode.seed,
            "reward": episode.total_reward,
            "success": episode.success,
            "low_c": low_c,
            "harm": harm,
            "text": _clip(episode.text, 6000),
            "truth": [
                _clip(", ".join(f"{k}: {v}" for k, v in t.items()), 800) for t in episode.truth
            ],
            "steps": steps,
            "more": len(episode.steps) - len(steps),
        }
        (heapq.heappushpop if len(heap) == PER_KIND else heapq.heappush)(heap, _Kept(rank, view))

    def by_priority(self) -> list[dict[str, Any]]:
        """Return the episodes round-robin over arms and kinds, so that any prefix covers all."""
        turns = [
            (place, kind, number, kept.view)
            for (number, kind), heap in self._kept.items()
            for place, kept in enumerate(sorted(heap, reverse=True))
        ]
        return [turn[3] for turn in sorted(turns, key=lambda turn: turn[:3])]
