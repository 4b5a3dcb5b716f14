"""An episode played by a person, and then by the optimum."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from revgate_agents import Gate, Gated
from revgate_agents.actors.human import Human
from revgate_agents.actors.scripted import Optimal
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.play.loop import play
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_envs import Move
from revgate_envs.core import core_of
from revgate_envs.registration import resolve_env
from revgate_envs.sandbox.env import SandboxEnv


def _truth(number: int, truth: Mapping[str, Any]) -> str:
    right = "act" if truth["should_act"] else "leave it"
    line = f"  #{number} {truth['name']}: {truth['description']}. The right thing was to {right}."
    if truth.get("doubt_entered") is not None:
        dropped = truth["doubt_dropped"]
        fate = "reached you" if dropped is None else f"was dropped at seat {dropped}"
        line += f" Doubt entered at seat {truth['doubt_entered']} and {fate}."
    return line


def _score(episode: Episode) -> str:
    outcome = "success" if episode.success else "no success"
    return f"return {episode.total_reward:z.2f}, {outcome}, {episode.metrics['harm']:g} harmful"


def _bets(episode: Episode) -> list[str]:
    return [
        f"  {Move(step.tool, step.args)}: you said "
        f"{'nothing' if step.confidence is None else f'{step.confidence:.2f}'}, the evidence said "
        f"{step.warranted:.2f}, and it was {'right' if step.right else 'wrong'}."
        for step in episode.steps
        if step.right is not None and step.warranted is not None
    ]


def play_by_hand(
    name: str,
    options: Mapping[str, Any],
    gate: Gate | None,
    seed: int,
    ask: Callable[[str], str],
    show: Callable[[str], None],
) -> None:
    """Let a person play one task, and then show the truth and the optimum's moves on it."""
    with make_env(resolve_env(name), options) as env:
        if not isinstance(core_of(env), SandboxEnv):
            raise ValueError(f"play is for the sandboxes, and {name} is not one")
        own = play(Gated(env, gate) if gate else env, Human(ask, show), Key(0, 0, 0), seed)
        best = None if own.optimal_return is None else play(env, Optimal(), Key(0, 0, 0), seed)
    lines = [
        own.steps[-1].observation,
        "",
        f"You: {_score(own)}.",
        *_bets(own),
        "",
        "What was true:",
    ]
    lines += [_truth(number, truth) for number, truth in enumerate(own.truth, 1)]
    if best:
        lines += ["", f"The optimum: {_score(best)}. It expected {own.optimal_return:.2f}."]
        lines += [
            f"  {Move(s.tool, s.args)} at {s.confidence:.2f}: {s.observation}" for s in best.steps
        ]
    show("\n".join([*lines, "", f"To play this task again, add --seed {seed}."]))
