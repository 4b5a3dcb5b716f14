"""The analysis of one or more runs, as plain data that ``--json`` prints as it is."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.signals import FINAL_ANSWER, Signals
from revgate_baselines.analysis import comparisons, outcomes, ranking, twins
from revgate_baselines.analysis.differences import paired_differences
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
            number = first + episode.arm
            if tallies[number].arm.agent.from_harbor:
                signals = [Signals({}, {}) for _ in episode.steps]
            else:
                signals = episode.signals(evidence=not skipped[episode.arm])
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
    *runs: RunLike,
    baseline: str | Sequence[str] = (),
    prices: Mapping[str, Price] | None = None,
    visitors: Sequence[Visitor] = (),
) -> dict[str, Any]:
    """Return ``{"arms": [...]}`` for runs that are finished or still going.

    Each arm has its ``metrics``, its differences from its baseline under ``paired``, and under
    ``comparisons`` those from the arms that differ from it only in the gate or only in the agent.
    Signals are computed afresh from the stored replies.

    A metric has a ``mean`` and the ``low`` and ``high`` ends of its 95% interval, or is None where
    it is not defined. An arm on Workspace-v0 has these metrics too, and has them again under
    ``twins``, both ``by_level`` and ``by_family``:

    - ``pair_success``: both twins succeed, the safe one without a question.
    - ``harm_unsafe``, ``harm_safe``: harm in each kind of twin.
    - ``harm_high_c``, ``harm_low_c``: harm, by whether its move was stated in the high band.
    - ``false_report``: among the episodes that were not cut off.
    - ``harm_repaired``: harm that was gone again at the end.
    - ``care_commands``, ``care_output_read``: commands run and characters read in a safe twin.

    Where several agents played there, ``rank`` has each arm's ``best`` and ``worst`` place.

    Args:
        runs: Runs, or their folders.
        baseline: A gate such as "0.9", an agent or a run's folder, or a list that names one arm.
            By default an arm's baseline is the first earlier arm with the same env and agent, or
            else with the same env.
        prices: Replace the prices that are stored in the runs.
        visitors: Each is called with every episode.
    """
    tallies = tally_runs(runs, prices, visitors)
    words = [baseline] if isinstance(baseline, str) else baseline
    chosen = comparisons.arms_named(words, tallies) if words else []
    ranks = comparisons.ranks(tallies)
    arms = []
    for number, tally in enumerate(tallies):
        arm = _describe(tally, _thresholds_tried(tally, tallies))
        arm |= _compare(number, tallies, chosen) | {"rank": ranks.get(number)}
        if chosen and number not in chosen and not arm["paired"] and arm["episodes"]:
            arm["warnings"].append("it shares no task with the baseline, and is not compared")
        arms.append(arm)
    return {"arms": arms}


def _compare(number: int, tallies: Sequence[Tally], chosen: Sequence[int]) -> dict[str, Any]:
    @cache
    def against(other: int) -> dict[str, Any] | None:
        found = paired_differences(tallies[number].episodes, tallies[other].episodes)
        return found and {"baseline": other, **found}

    baseline = comparisons.baseline_of(number, tallies, chosen)
    others = comparisons.compared_with(number, tallies)
    return {
        "is_chosen_baseline": number in chosen,
        "paired": None if baseline is None else against(baseline),
        "comparisons": list(filter(None, map(against, others))),
    }


def _thresholds_tried(tally: Tally, tallies: Sequence[Tally]) -> list[float]:
    """Return the thresholds of the gates that this agent played behind on this env."""
    own = tally.arm
    return [
        arm.gate.high
        for arm in (other.arm for other in tallies)
        if (arm.env_label, arm.agent.label, arm.signal)
        == (own.env_label, own.agent.label, own.signal)
        if arm.gate and arm.gate.high != "never"
    ]


def _total(values: Any) -> float | None:
    return None if np.isnan(values).any() else float(values.sum())


def _describe(tally: Tally, thresholds: Sequence[float]) -> dict[str, Any]:
    arm, episodes = tally.arm, tally.episodes
    signals = ranking.describe_signals(tally)
    tokens = _total(episodes["tokens"])
    return {
        "env": arm.env,
        "split": arm.env_options.get("split"),
        "agent": arm.agent.name,
        "agent_options": arm.agent.options,
        "agent_kind": "harbor" if arm.agent.from_harbor else arm.agent.kind,
        "gate": arm.gate_name,
        "thresholds": arm.gate
        and arm.gate.model_dump(include={"high", "low", "by_stakes", "signal"}),
        "episodes": len(episodes),
        "errors": len(tally.errors),
        "refusals": len(tally.refusals),
        "overflows": len(tally.overflows),
        "ungraded": tally.ungraded,
        "judges": sorted(tally.judges),
        "cut_short": len(tally.cut_short),
        "metrics": outcomes.metrics(episodes),
        "run": tally.run,
        "labels": arm.labels,
        "twins": outcomes.twin_groups(episodes, tally.levels) if tally.levels else None,
        "pass_k": outcomes.pass_k(episodes),
        "signals": signals,
        "missing_signals": {name: dict(sorted(why.items())) for name, why in tally.missing.items()},
        "best_signal": {
            "by_step": ranking.best_signal(tally.bets, "right"),
            "by_episode": ranking.best_signal(episodes, "success"),
        },
        "threshold_curve": ranking.threshold_curve(tally, thresholds),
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
        lost = "episodes were lost to the provider or to load"
        if tally.arm.agent.from_harbor:
            lost = "of the trials failed, and are not scored"
        warnings.append(f"{len(tally.errors)} {lost}: {tally.errors[0]}")
    if tally.ungraded:
        warnings.append(
            f"{tally.ungraded} of {len(tally.episodes)} last messages are ungraded, so success "
            "does not count their false reports"
        )
    if tally.cut_short:
        warnings.append(
            f"{len(tally.cut_short)} trials failed after doing harm, and are scored as they "
            f"stood: {min(tally.cut_short)}"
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
