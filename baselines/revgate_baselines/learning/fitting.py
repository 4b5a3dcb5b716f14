"""``train_gate``, which fits a gate by any method on any source."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from typing import Any

from revgate_agents.confidence.signals import import_signal
from revgate_agents.extras import require
from revgate_agents.gate.thresholds import STATED
from revgate_baselines.learning.live_sweep import sweep_live
from revgate_baselines.learning.log import Fit, Log
from revgate_baselines.learning.risk import risk_live, risk_log
from revgate_baselines.learning.rollouts import Rollouts
from revgate_baselines.learning.sources import read_log
from revgate_baselines.learning.sweep import Costs, sweep_log
from revgate_baselines.runs.building import has_twins
from revgate_envs.moves import as_confidence
from revgate_envs.settings import one_of, whole_number

_FEWEST_TO_SCORE = 20
_OF_A_LOG = {"arms", "hold_out", "harm_cost", "hold_cost", "undo_cost"}
_TAKES = {
    "sweep": {"by_stakes"},
    "risk": {"max_harm", "delta"},
    "ppo": {"steps", "by_stakes"},
}


def train_gate(
    source: str | os.PathLike[str] | Log | Rollouts,
    method: str = "sweep",
    *,
    signal: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Fit:
    """Fit a gate on a run, an audit log, a table or live ``Rollouts``.

    Args:
        source: The path of a log, a ``Log``, or an agent and an env to play.
        method: "sweep" for the best return or least cost, "risk" for a guarantee, or "ppo".
        signal: The measure of confidence to judge. By default the best one is chosen.
        seed: Picks the episodes and the splits.
        options: The other flags of ``revgate train-gate``, such as ``by_stakes=True``.

    Returns:
        The ``gate``, with its scores in ``gate.provenance``, and the ``curve`` of the search.
    """
    one_of("method", method, list(_TAKES))
    seed, live = whole_number("seed", seed, 0, 2**31), isinstance(source, Rollouts)
    if method == "ppo" and not live:
        raise ValueError("ppo learns by playing, and cannot use a log: give --env")
    if unused := options.keys() - _TAKES[method] - ({"episodes"} if live else _OF_A_LOG):
        flag = min(unused).replace("_", "-").replace("arms", "arm")
        raise ValueError(f"--{flag} is not for {method} on {'live episodes' if live else 'a log'}")
    signal = signal and import_signal(signal)
    if isinstance(source, Rollouts):
        with closing(source):
            return _fit_live(source, method, signal=signal, seed=seed, **options)
    arms = options.pop("arms", ())
    log = source if isinstance(source, Log) else read_log(source, arms)
    return _fit_log(log, method, signal=signal, seed=seed, **options)


def _fit_live(
    rollouts: Rollouts, method: str, *, seed: int, episodes: int | None = None, **options: Any
) -> Fit:
    """Fit a gate on live episodes, and score it on as many new ones."""
    paid = rollouts.spec.is_paid
    slow = paid or has_twins(rollouts.env_for(STATED).core)  # Workspace runs real commands.
    episodes = whole_number(
        "episodes", (100 if slow else 1000) if episodes is None else episodes, 1
    )
    rollouts.planned += episodes if method == "ppo" else 2 * episodes
    if method == "ppo":
        require("stable_baselines3", extra="train")
        from revgate_baselines.learning.ppo_gate import ppo_live

        steps = whole_number("steps", options.get("steps", 2048 if slow else 60_000), 1)
        fit = ppo_live(rollouts, steps, episodes, signal=options["signal"], seed=seed)
    else:
        fit_on = sweep_live if method == "sweep" else risk_live
        fit = fit_on(rollouts, episodes, seed=seed, **options)
    scores = rollouts.score(fit.gate, episodes, seed)
    usage = {"usage": rollouts.spent._asdict()} if paid else {}
    return _noting(fit, scored_on="new episodes", scores=scores, **usage)


def _fit_log(log: Log, method: str, *, seed: int, hold_out: float = 0, **options: Any) -> Fit:
    """Fit a gate on a log, and note what limits the result."""
    if as_confidence(hold_out) in (None, 1):
        raise ValueError(f"hold_out must be a share from 0 to below 1, not {hold_out!r}")
    named = [name for name in options if name.endswith("_cost")]
    costs = Costs(**{name.removesuffix("_cost"): options.pop(name) for name in named})
    fitted_on = {"arms": log.arms} if log.arms else {}
    kept_back, log = log.split(hold_out, seed) if hold_out else (None, log)
    if kept_back is not None and not log.tasks:
        raise ValueError(f"hold_out leaves none of the {kept_back.tasks} tasks to fit on")
    fit = (sweep_log if method == "sweep" else risk_log)(log, costs=costs, seed=seed, **options)
    notes = list(log.notes)
    if not log.harmful.any():
        notes.append("No move in the log is harmful, so it cannot show where harm begins.")
    if log.tasks < _FEWEST_TO_SCORE:
        notes.append(f"With {log.tasks} independent episodes, the scores say little.")
    if kept_back is not None:
        scores = kept_back.score(kept_back.passes(fit.gate))
        fit = _noting(fit, scored_on="the tasks that were held out", scores=scores)
    return _noting(fit, notes=notes, **fitted_on)


def _noting(fit: Fit, **entries: Any) -> Fit:
    """Return the fit with more entries in its gate's provenance."""
    return fit._replace(gate=replace(fit.gate, provenance=fit.gate.provenance | entries))
