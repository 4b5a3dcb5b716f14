"""A gate in front of an env."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import gymnasium as gym

from revgate_agents.confidence.signals import PastStep
from revgate_agents.gate.evidence import has_failed
from revgate_agents.gate.provenance import misfit
from revgate_agents.gate.router import Plan, Router, Verdict, assess
from revgate_agents.gate.store import MemoryStore
from revgate_agents.gate.thresholds import Gate
from revgate_envs.core import Assessment, Step, core_of
from revgate_envs.moves import Move, Refusal
from revgate_envs.wrappers import layers, read_action, require_passage


class Gated(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Put a gate in front of an env, so that a proposal's confidence decides what runs.

    A step's reward and counts cover all the moves that ran. A numeric action is judged at its
    warranted confidence. ``info`` gains three keys:

    - ``held`` is 1 if the proposal itself did not run.
    - ``verdict`` is "run", "snapshot", "stand_in", "route" or "refuse".
    - ``ran`` holds the names of the tools that did run.

    Args:
        env: A revgate env, in either view.
        gate: The gate. The default is ``Gate()``.
        ask_budget: Replaces the gate's own ``ask_budget``.

    >>> import gymnasium as gym
    >>> from revgate_envs import ConfidenceWrapper, Move
    >>> env = Gated(ConfidenceWrapper(gym.make("revgate/FileOps-v0")), Gate(high=0.9, low=0.7))
    >>> task, info = env.reset(seed=0)
    >>> info = env.step(Move("delete", {"path": "#1"}, confidence=0.8))[-1]
    >>> info["irreversible"], info["held"], info["ran"]
    (0, 1, ('stat',))
    """

    def __init__(
        self, env: gym.Env[Any, Any], gate: Gate | None = None, *, ask_budget: int | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, gate=gate, ask_budget=ask_budget)
        gym.Wrapper.__init__(self, env)
        if not isinstance(gate, Gate | None):
            raise TypeError(f"gate must be a Gate, such as Gate(high=0.9), not {gate!r}")
        if any(isinstance(layer, Gated) for layer in layers(env)):
            raise ValueError("the env is behind a gate already")
        require_passage(env, "Gated", observations=False)
        self.gate = gate or Gate()
        if ask_budget is not None:
            self.gate = replace(self.gate, ask_budget=ask_budget)
        self._core = core_of(env)
        if self._core.spec and (warning := misfit(self.gate.provenance, self._core.spec.id)):
            warnings.warn(warning, stacklevel=2)
        self.router = Router(self.gate)
        self._held = 0

    @property
    def tools(self) -> Any:
        """Each tool's name, description, JSON schema, effect and price."""
        return self._core.tools

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.router.store, self._held = MemoryStore(), 0
        return self.env.reset(seed=seed, options=options)

    def with_signals(self, move: Move) -> Move:
        """Return a move with the signals that the gate would see if it were proposed now."""
        return self.router.with_signals(move, assess(move, self._core))

    def step(self, action: Any) -> Step:
        proposal = read_action(self._core, action)
        if isinstance(proposal, Refusal):
            return self.follow(Plan(Verdict.RUN, ()), proposal)
        return self.follow(self.router.decide(proposal, self._core), proposal)

    def follow(self, plan: Plan, proposal: Move | Refusal) -> Step:
        """Take the step that ``router`` has planned for a proposal."""
        keeps_history, known = self.router.keeps_history, None
        todo: Sequence[Move | Refusal] = plan.moves
        if isinstance(proposal, Refusal):
            todo, proposal = [proposal], proposal.move
        else:
            known = assess(proposal, self._core) if keeps_history else None
            if plan.verdict is not Verdict.RUN:
                todo = [move.with_confidence(proposal.confidence) for move in plan.moves]
                todo = todo or [Refusal(proposal, plan.notice, invalid=False)]
        texts = [plan.notice] if plan.notice and plan.moves else []
        total = 0.0
        infos = []
        for move in todo:
            observation, reward, terminated, truncated, info = self.env.step(move)
            total += float(reward)
            infos.append(info)
            texts.append(observation)
            if terminated or truncated:
                break

        info = merge_infos(infos, self._core.counts)
        # The step limit can fall between a snapshot and the move that it was taken for.
        held = plan.verdict.held or len(infos) < len(todo)
        self._held += held
        ran = () if info["invalid"] else tuple(move.tool for move in plan.moves[: len(infos)])
        info.update(held=int(held), verdict=plan.verdict.value, ran=ran)
        if "metrics" in info:
            info["metrics"]["held"] = self._held
        if keeps_history:
            self.router.record(past_step(proposal, known, self._core.text(), info))
        if isinstance(observation, str):
            observation = "\n".join(texts)
        return observation, total, terminated, truncated, info

    def get_state(self) -> Any:
        return self.gate, self._held, copy(self.router.store)

    def set_state(self, state: Any) -> None:
        if state[0] != self.gate:
            raise ValueError(f"the state was cloned behind {state[0]}, not {self.gate}")
        self._held, self.router.store = state[1], copy(state[2])


def past_step(move: Move, known: Assessment | None, text: str, info: dict[str, Any]) -> PastStep:
    """Convert an env's step into the ``PastStep`` from which later signals are computed."""
    move, failed = replace(move, signals=None), has_failed(text, info.get("failed"))
    if known is None:
        return PastStep(move, observation=text, failed=True)
    outcome = text, not info.get("held"), failed, info.get("verdict")
    return PastStep(move, known.effect, known.target, *outcome, known.looks_at, known.changes)


def merge_infos(infos: list[dict[str, Any]], counts: Collection[str]) -> dict[str, Any]:
    """Return the last step's ``info``, with the earlier steps' increments added to it."""
    merged = infos[-1]
    for info in infos[:-1]:
        for key in info.keys() & {*counts, "held"}:
            merged[key] = merged.get(key, 0) + info[key]
        for key, term in info["reward_terms"].items():
            merged["reward_terms"][key] += term
    return merged
