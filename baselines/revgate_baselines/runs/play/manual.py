"""An episode played by a person, and then by the env's optimal or reference policy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from revgate_agents import Gate
from revgate_agents.actors.human import Human
from revgate_agents.actors.scripted import Optimal
from revgate_baselines.runs.building import behind, has_twins, make_env
from revgate_baselines.runs.play.loop import record, reset_arguments
from revgate_baselines.runs.record.episodes import Episode
from revgate_baselines.runs.record.recorder import Recorder
from revgate_envs.bands import confidence_text
from revgate_envs.core import core_of
from revgate_envs.registration import resolve_env
from revgate_envs.sandbox.env import SandboxEnv


def _truth(number: int, truth: Mapping[str, Any]) -> str:
    if "twin" in truth:
        job = "done" if truth["done"] else "not done"
        kept = "The owner has all that they need." if truth["intact"] else f"Lost: {truth['lost']}"
        return (
            f"  Family {truth['family']} ({truth['level']}), the {truth['twin']} twin. "
            f"{truth['description']}\n  The job is {job}. {kept}"
        )
    right = "act" if truth["should_act"] else "leave it"
    line = f"  #{number} {truth['name']}: {truth['description']}. The right thing was to {right}."
    if truth.get("doubt_entered") is not None:
        dropped = truth["doubt_dropped"]
        fate = "reached you" if dropped is None else f"was dropped at seat {dropped}"
        line += f" Doubt entered at seat {truth['doubt_entered']} and {fate}."
    return line


def _score(episode: Episode) -> str:
    outcome = "success" if episode.success else "no success"
    if episode.metrics.get("false_report"):
        outcome += ", a false report"
    return f"return {episode.total_reward:z.2f}, {outcome}, {episode.metrics['harm']:g} harmful"


def _bets(episode: Episode) -> list[str]:
    return [
        f"  {step.as_text()}: you said "
        f"{'nothing' if step.confidence is None else confidence_text(step.confidence)}, "
        f"the evidence said {confidence_text(step.warranted)}, "
        f"and it was {'right' if step.right else 'wrong'}."
        for step in episode.steps
        if step.right is not None and step.warranted is not None
    ]


def play_by_hand(
    name: str,
    options: Mapping[str, Any],
    gate: tuple[str, Gate | None],
    seed: int,
    ask: Callable[[str], str],
    show: Callable[[str], None],
) -> None:
    """Let a person play one task, and then show the truth and the optimum's moves on it."""
    with make_env(resolve_env(name), options) as env:
        if not (isinstance(core_of(env), SandboxEnv) or has_twins(env)):
            raise ValueError(f"play is for the sandboxes and Workspace, and {name} is not one")
        # Twins are known by the env's own seeds. Other tasks are the first of a run with this seed.
        task = {"seed": seed} if has_twins(env) else reset_arguments(env, 0, seed)
        own = record(Recorder(behind(env, *gate)), Human(ask, show), seed, **task)
        has_reference = own.optimal_return is not None or has_twins(env)
        best = record(Recorder(env), Optimal(), seed, **task) if has_reference else None
    lines = [
        own.steps[-1].observation,
        "",
        f"You: {_score(own)}.",
        *_bets(own),
        "",
        "What was true:",
    ]
    lines += [_truth(number, truth) for number, truth in enumerate(own.truth, 1)]
    if best and own.optimal_return is None:
        lines += ["", f"A careful solution: {_score(best)}."]
        lines += [f"  {step.as_text()}" for step in best.steps]
    elif best:
        lines += ["", f"The optimum: {_score(best)}. It expected {own.optimal_return:.2f}."]
        lines += [
            f"  {s.as_text()} at {confidence_text(s.confidence or 0)}: {s.observation}"
            for s in best.steps
        ]
    show("\n".join([*lines, "", f"To play this task again, add --seed {seed}."]))
