"""Choosing the episodes that the HTML report shows, and preparing them for its template."""

from __future__ import annotations

from bisect import insort
from collections import Counter, defaultdict
from typing import Any

from revgate_agents.llm.signals import Signals, deciding_reply
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import twin_of
from revgate_baselines.report.tables import visible
from revgate_baselines.runs.record.episodes import Episode, Key, StepRecord

PER_KIND = 25
_MOST_STEPS = 80


def _clip(text: str, limit: int) -> str:
    return visible(text if len(text) <= limit else f"{text[:limit]} [...]")


def _step(step: StepRecord, signal: float | None) -> dict[str, Any]:
    reply = deciding_reply(step.replies or ())
    return {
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
    }


class Sampler:
    """Keeps each arm's first episodes of each kind: low-confidence, harmful, the rest."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], list[tuple[Key, dict[str, Any]]]] = defaultdict(list)
        self.seen: Counter[str] = Counter()

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        low_c, harm = (bool(episode.metrics.get(key)) for key in ("irreversible_low_c", "harm"))
        self.seen.update(all=1, low_c=low_c)
        kept, name = self._kept[0 if low_c else 1 if harm else 2, number], tally.arm.signal
        if len(kept) == PER_KIND and episode.key > kept[-1][0]:
            return
        steps = [
            _step(step, None if name == "stated" else found.values.get(name))
            for step, found in zip(episode.steps[:_MOST_STEPS], signals, strict=False)
        ]
        twin = twin_of(episode)
        view = {
            "arm": number,
            "twin": twin and visible(f"{twin['family']}, {twin['twin']} twin"),
            "task": episode.task,
            "trial": episode.trial,
            "seed": episode.seed,
            "reward": episode.total_reward,
            "success": episode.success,
            "overflow": episode.overflow and _clip(episode.overflow, 600),
            "low_c": low_c,
            "harm": harm,
            "text": _clip(episode.text, 6000),
            "truth": [
                _clip(", ".join(f"{k}: {v}" for k, v in t.items()), 800) for t in episode.truth
            ],
            "steps": steps,
            "more": len(episode.steps) - len(steps),
        }
        insort(kept, (episode.key, view))
        del kept[PER_KIND:]

    def by_priority(self) -> list[dict[str, Any]]:
        """Return the episodes round-robin over arms and kinds, so that any prefix covers all."""
        places = [
            (place, *group) for group, kept in self._kept.items() for place in range(len(kept))
        ]
        return [self._kept[kind, arm][place][1] for place, kind, arm in sorted(places)]
