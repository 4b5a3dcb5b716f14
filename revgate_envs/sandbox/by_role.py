"""One observation space and one action space for every sandbox."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from revgate_envs.core import Role
from revgate_envs.moves import Effect, Move, Refusal
from revgate_envs.sandbox.env import SandboxEnv
from revgate_envs.sandbox.tables import Tables
from revgate_envs.settings import whole_number
from revgate_envs.spaces import NamedActions, action_number
from revgate_envs.wrappers import require_passage

Observation = NDArray[np.float32]

_SEVERAL = (Role.CHECK, Role.READ, Role.CHANGE)
"""The roles that several of a sandbox's actions can have."""
_EFFECTS = {
    Role.CHANGE: Effect.REVERSIBLE,
    Role.STAND_IN: Effect.REVERSIBLE,
    Role.RESTORE: Effect.REVERSIBLE,
    Role.COMMIT: Effect.IRREVERSIBLE,
}
_TARGET = ("safe", "safe log-odds", "stakes", "unfinished")
_SLOT = ("price", "tried", "helps")
_MOST_LOG_ODDS = 7.0
_MIDDLE_STAKES, _MIDDLE_PRICE = 6.0, 0.1
"""The amounts that are observed as 0.5, in units of the value of one target's job."""


class ByRole(gym.Wrapper[Observation, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Give every sandbox the same actions and observations, so that one policy can play them all.

    Actions are named by their ``Role``. Checks, other reads and changes have ``slots`` actions
    each, filled cheapest first. Every other role has one. An empty slot is masked, and counts as an
    invalid call if it is chosen.

    A tool's findings mean nothing in another sandbox, so the observation summarises them. It holds
    the warranted probability that acting is safe, and that each change would help.

    >>> import gymnasium as gym
    >>> files, keys = (ByRole(gym.make(f"revgate/{name}-v0")) for name in ("FileOps", "KeyVault"))
    >>> files.observation_space == keys.observation_space
    True
    >>> files.action_space.names[0], files.own_names[0], keys.own_names[0]
    ('check 1', 'stat', 'my_permissions')
    """

    def __init__(self, env: gym.Env[Any, Any], slots: int = 3) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, slots=slots)
        gym.Wrapper.__init__(self, env)
        core = env.unwrapped
        if not (isinstance(core, SandboxEnv) and core.has_warranted):
            raise TypeError(f"ByRole needs a sandbox with warranted confidence, not {core}")
        require_passage(env, "ByRole", observations=True)
        self._core, slots = core, whole_number("slots", slots, 1)
        actions = core.tables.graph.actions
        cheapest_first = sorted(range(len(actions)), key=lambda action: actions[action].price)
        names, effects = [], []
        self._actions: tuple[int | None, ...] = ()
        """The sandbox's own action in each slot."""
        for role in Role:
            name, size = role.name.lower(), slots if role in _SEVERAL else 1
            own = [action for action in cheapest_first if actions[action].role is role]
            if len(own) > size:
                raise ValueError(f"{core} has {len(own)} {name}s: pass slots={len(own)} or more")
            self._actions += (*own, *[None] * (size - len(own)))
            names += [f"{name} {n + 1}" for n in range(size)] if role in _SEVERAL else [name]
            effects += [_EFFECTS.get(role, Effect.READ)] * size
        self._filled: NDArray[np.bool_] = np.array([action is not None for action in self._actions])
        self._lookup = np.array([action or 0 for action in self._actions])
        self.own_names = tuple(None if a is None else actions[a].name for a in self._actions)
        """The sandbox's own name for each action, or None for an empty slot."""
        self._slot_names = names
        self.observation_names = (
            *_TARGET,
            *(f"{name} {feature}" for name in names for feature in _SLOT),
            *(f"{name} allowed" for name in names),
            *core.observation_names[-2:],
        )
        self.action_space = NamedActions(names, effects)
        self.observation_space = Box(0.0, 1.0, (len(self.observation_names),), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._observe(), info

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        slot = action_number(action, len(self._actions))
        own: int | Refusal | None = self._actions[slot]
        if own is None:
            name = self._slot_names[slot]
            own = Refusal(Move(name), f"Error: this sandbox has no {name}.", invalid=True)
        _, reward, terminated, truncated, info = self.env.step(own)
        return self._observe(), reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the sandbox's own mask by slot, with False for each empty one."""
        return self._filled & self._core.action_masks().take(self._lookup)

    def _observe(self) -> Observation:
        known = self._core.knowledge()
        if known is None:
            return np.zeros(len(self.observation_names), np.float32)
        features = _features(self._core.tables, self._actions, *known)
        shares = self._core.numbers()[-2:]
        return np.concatenate([features, self.action_masks(), shares], dtype=np.float32)


@lru_cache(maxsize=50_000)
def _features(
    tables: Tables, slots: tuple[int | None, ...], cue: int, stakes: int, node: int, marks: int
) -> Observation:
    """Return ``_TARGET``, and then ``_SLOT`` for each slot, all from 0 to 1."""
    graph, value = tables.graph, tables.scenario.value
    chances = tables.belief.right[cue, node]
    safe, at_stake = chances[tables.action_of[Role.COMMIT]], tables.scenario.stakes[stakes]
    log_odds = math.log((safe + 1e-9) / (1 - safe + 1e-9))
    features = [
        safe,
        np.clip(0.5 + log_odds / (2 * _MOST_LOG_ODDS), 0, 1),
        _squash(at_stake, _MIDDLE_STAKES * value),
        graph.unfinished[node],
    ]
    for action in slots:
        if action is None:
            features += [0.0] * len(_SLOT)
            continue
        price, role = graph.actions[action].price, graph.actions[action].role
        tried = bool(marks & tables.features.seen_of[action])
        helps = chances[action] if role is Role.CHANGE else 0.0
        features += [_squash(price, _MIDDLE_PRICE * value), tried, helps]
    return np.array(features, np.float32)


def _squash(amount: float, middle: float) -> float:
    return amount / (amount + middle)
