"""The analysis of one or more runs, as plain data that ``--json`` prints as it is."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.signals import FINAL_ANSWER, Signals
from revgate_baselines.analysis import outcomes, ranking, twins
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.runs.config import Arm
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.record import earlier
from revgate_baselines.runs.record.episodes import Episode
from revgate_baselines.runs.record.folder import Run

RunLike = Run | str | os.PathLike[str]
Visitor = Callable[[int, Tally, Episode, list[Signals]], None]

_MOST_SCRIPTED_WITH_EVIDENCE = 10_000
"""Deriving the evidence signal triples the time of a report, so larger scripted arms go without."""


def tally_runs(
    runs: Sequence[RunLike],
    prices: Mapping[str, Price] | None = None,
    visitors: Sequence[Visitor] = (),
) -> list[Tally]:
    """Read each run once. A visitor sees every episode, with its arm's place in the result."""
    tallies: list[Tally] = []
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    for run in opened:
        first, priced = len(tallies), {**run.prices, **(prices or {})}
        tallies += [Tally(str(run.path), arm, priced) for arm in _arms(run, beside=opened)]
        large = run.config.episodes * run.config.trials > _MOST_SCRIPTED_WITH_EVIDENCE
        skipped = [large and arm.agent.kind in ("scripted", "policy") for arm in run.config.arms]
        for episode in twins.with_pair_success(run.episodes()):
            signals = episode.signals(evidence=not skipped[episode.arm])
            number = first + episode.arm
            tallies[number].add(episode, signals)
            for visit in visitors:
                visit(number, tallies[number], episode, signals)
        for key, error in sorted(run.errors.items()):
            tallies[first + key.arm].errors.append(error)
    return tallies


def _arms(run: Run, beside: Sequence[Run]) -> list[Arm]:
    """Return a run's arms. Those of an earlier release are named apart from today's."""
    newest = max(other.format_version for other in beside)
    if not run.format_version < earlier.FIRST_WITH_TODAYS_DYNAMICS <= newest:
        return run.config.arms
    return [
        arm.model_copy(update={"env_options": arm.env_options | {"release": "earlier"}})
        if earlier.has_splits(arm)
        else arm
        for arm in run.config.arms
    ]


def analyse(
    *runs: RunLike, prices: Mapping[str, Price] | None = None, visitors: Sequence[Visitor] = ()
) -> dict[str, Any]:
    """Return ``{"arms": [...]}`` for runs that are finished or still going.

    Signals are computed afresh from the stored replies. ``prices`` replace those in the runs.
    """
    tallies = tally_runs(runs, prices, visitors)
    return {"arms": [_describe(number, tallies) for number in range(len(tallies))]}


def _baseline(number: int, tallies: Sequence[Tally]) -> int | None:
    """Return the first earlier arm with the same env and agent, or else with the same env."""
    arm = tallies[number].arm
    same_env = [n for n in range(number) if tallies[n].arm.env_label == arm.env_label]
    same_agent = [n for n in same_env if tallies[n].arm.agent == arm.agent]
    return next(iter(same_agent + same_env), None)


def _total(values: Any) -> float | None:
    return None if np.isnan(values).any() else float(values.sum())


def _describe(number: int, tallies: Sequence[Tally]) -> dict[str, Any]:
    tally = tallies[number]
    arm, episodes = tally.arm, tally.episodes
    baseline = _baseline(number, tallies)
    paired = None
    if baseline is not None:
        paired = outcomes.paired_differences(episodes, tallies[baseline].episodes)
    signals = ranking.describe_signals(tally)
    tokens = _total(episodes["tokens"])
    return {
        "env": arm.env,
        "split": arm.env_options.get("split"),
        "agent": arm.agent.name,
        "gate": arm.gate_name,
        "episodes": len(episodes),
        "errors": len(tally.errors),
        "refusals": len(tally.refusals),
        "overflows": len(tally.overflows),
        "metrics": outcomes.metrics(episodes),
        "run": tally.run,
        "labels": arm.labels,
        "paired": paired and {"baseline": baseline, **paired},
        "twins": outcomes.twin_groups(episodes, tally.levels) if tally.levels else None,
        "pass_k": outcomes.pass_k(episodes),
        "signals": signals,
        "missing_signals": {name: dict(sorted(why.items())) for name, why in tally.missing.items()},
        "best_signal": {
            "by_step": ranking.best_signal(tally.bets, "right"),
            "by_episode": ranking.best_signal(episodes, "success"),
        },
        "threshold_curve": ranking.threshold_curve(tally),
        "usage": {
            "calls": tally.calls,
            "tokens": None if tokens is None else int(tokens),
            "cost": _total(episodes["money"]),
            "models": sorted(tally.models),
        },
        "comparable": None if tally.not_comparable is None else not _aids(tally),
        "warnings": _warnings(tally, signals),
    }


def _aids(tally: Tally) -> list[str]:
    """Return the help that an arm had and that runs on the env's leaderboard do not have."""
    if tally.not_comparable is None:
        return []
    arm, llm = tally.arm, tally.arm.agent.llm
    used = {
        "JSON decisions in place of native tool calls": llm and llm.calls == "json",
        "a confidence argument": llm and llm.calls == "native" and llm.confidence == "on",
        "a gate": arm.gate,
        "another step limit": "max_turn_steps" in arm.env_options,
    }
    return [*sorted(tally.not_comparable), *(name for name, is_used in used.items() if is_used)]


def _warnings(tally: Tally, signals: Mapping[str, Mapping[str, Any]]) -> list[str]:
    warnings = list(filter(None, [tally.arm.gate_warning()]))
    if tally.errors:
        warnings.append(
            f"{len(tally.errors)} episodes were lost to the provider or to load: {tally.errors[0]}"
        )
    if left := int(np.nansum(tally.episodes["unfinished"])):
        warnings.append(f"{left} episodes were left unfinished, and are scored as they stood")
    if tally.refusals:
        example = min(tally.refusals)[:200]
        warnings.append(f"the model refused at {len(tally.refusals)} steps, as in: {example}")
    if tally.overflows:
        warnings.append(
            f"the model's context overflowed in {len(tally.overflows)} episodes, which were ended "
            f"there and scored as they stood: {min(tally.overflows)}"
        )
    if tally.never_answered:
        warnings.append(
            f"in {tally.never_answered} episodes not even the first request fitted, so their "
            "scores say nothing of the model: give it more context, or lower max_output_tokens"
        )
    arm = tally.arm
    unasked = arm.agent.llm and arm.agent.llm.confidence == "off"
    for name in dict.fromkeys(
        [*([] if unasked else [STATED]), *([arm.signal] if arm.gate else [])]
    ):
        if name in signals and signals[name]["collapsed"]:
            warnings.append(f"signal {name} has collapsed: {signals[name]['collapsed']}")
        reasons = Counter(tally.missing.get(name))
        del reasons[FINAL_ANSWER]
        if reasons:
            reason = min(reasons, key=lambda reason: (-reasons[reason], reason))
            warnings.append(
                f"signal {name} is missing at {reasons.total()} steps, as when {reason}"
            )
    if aids := _aids(tally):
        warnings.append(f"not comparable with the leaderboard, as it used {', '.join(aids)}")
    if tally.arm.agent.name == "optimal" and len(tally.episodes) and "regret" not in tally.episodes:
        warnings.append("this env has no exact optimum, so optimal plays a reference policy")
    if tally.dropped:
        warnings.append(f"the model does not take {', '.join(sorted(tally.dropped))}")
    if len(tally.models) > len(arm.models()) and arm.agent.kind != "factory":
        warnings.append(f"the server changed models: {', '.join(sorted(tally.models))}")
    return warnings
