"""Reading a ``Log`` from a run, an audit log or a table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from revgate_agents.gate.thresholds import STATED
from revgate_agents.guard.audit import AuditLog, is_audit_log
from revgate_agents.guard.audit_entry import AuditEntry
from revgate_baselines.analysis.twins import twin_of
from revgate_baselines.learning.log import Log, LogBuilder
from revgate_baselines.learning.table import read_table
from revgate_baselines.runs.record.folder import Run, is_part_of_a_run


def read_log(path: str | os.PathLike[str], arms: Sequence[int] = ()) -> Log:
    """Read a run's folder, a guard's audit log, or a table.

    Of a run, ``arms`` picks some by number, from 0. By default they are the ungated ones.
    """
    path = Path(path)
    if path.is_dir() or is_part_of_a_run(path):
        return _from_run(Run(path), arms)
    if arms:
        raise ValueError(f"only a run has arms, and {path} is not one")
    return _from_audit(AuditLog(path), str(path)) if is_audit_log(path) else read_table(path)


def _from_audit(log: AuditLog, source: str) -> Log:
    """Read the episodes whose irreversible calls have all been marked harmful or harmless."""
    episodes: dict[tuple[str | None, str], list[AuditEntry]] = {}
    loose = 0
    for call in log.calls():
        if call.effect == "irreversible":
            episodes.setdefault((call.task, call.episode or call.id), []).append(call)
            loose += call.episode is None
        elif call.episode is not None:
            episodes.setdefault((call.task, call.episode), [])
    marked = {key: own for key, own in episodes.items() if None not in [c.harmful for c in own]}
    if not any(marked.values()):
        raise ValueError(f"{source} has no episode whose irreversible calls are all marked")
    if len(marked) < len(episodes):
        # Episodes with no irreversible call need no mark, so keeping them would understate harm.
        marked = {key: own for key, own in marked.items() if own}
    builder = LogBuilder(source)
    for (task, episode), calls in marked.items():
        builder.start_episode(episode if task is None else (task,))
        for call in calls:
            signals = (call.signals or {}) | {STATED: call.confidence}
            builder.add(signals, bool(call.harmful), call.stakes)
    notes = {
        f"{len(episodes) - len(marked)} episodes were left out: only those with irreversible "
        "calls, all of them marked, are used.": len(marked) < len(episodes),
        f"{loose} calls were made outside guard.episode(), and each counts as independent.": loose,
    }
    return builder.log(*(note for note, applies in notes.items() if applies))


def _from_run(run: Run, arms: Sequence[int]) -> Log:
    """Read the irreversible moves of some arms. On Workspace-v0 a family counts as one task."""
    every = run.config.arms
    if wrong := [number for number in arms if not 0 <= number < len(every)]:
        raise ValueError(f"{run.path} has arms 0 to {len(every) - 1}, not {wrong[0]}")
    chosen = (
        arms or [n for n, arm in enumerate(every) if arm.gate_name == "off"] or range(len(every))
    )
    builder = LogBuilder(str(run.path))
    moves, families = {}, {}
    for episode in run.episodes():
        if episode.arm in chosen:
            key = episode.task, episode.arm, episode.trial
            if twin := twin_of(episode):
                families[key] = twin["family"]
            moves[key] = [
                (signals.values, not step.right, step.stakes)
                for step, signals in zip(episode.steps, episode.signals(), strict=True)
                if step.effect == "irreversible" and step.right is not None
            ]
    # In order, so that the fit does not depend on which episode happened to finish first.
    for key in sorted(moves):
        builder.start_episode(families.get(key, key[0]))
        for move in moves[key]:
            builder.add(*move)
    names = "; ".join(f"{n} ({', '.join(every[n].labels.values())})" for n in chosen)
    notes = [f"The moves are those of arms {names}."] * (len(every) > 1)
    notes += ["Each family counts as one independent task."] * bool(families)
    if any(every[n].env_options.get("split") == "test" for n in chosen):
        notes.append(
            "The run played the test split, so a score there is no longer held out. To keep it so, "
            "fit on a run with -e split=train."
        )
    fitted_on = [{"env": every[n].env, "agent": every[n].agent.label} for n in chosen]
    return replace(builder.log(*notes), by_family=bool(families), arms=fitted_on)
