"""The text view of an episode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym

from revgate_envs.base import BaseEnv
from revgate_envs.core import MoveEnv, core_of
from revgate_envs.moves import Move, Refusal, is_numeric, read_move
from revgate_envs.spaces import FreeText
from revgate_envs.tools import ToolSpec

_CHECKERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
"""The wrappers that ``gym.make`` adds, which change nothing about a step."""
_REPEATERS = (gym.wrappers.Autoreset, gym.wrappers.MaxAndSkipObservation, gym.wrappers.RepeatAction)
"""The wrappers that can repeat or replace a step, so that its text would be the wrong one."""


def layers(env: gym.Env[Any, Any]) -> Iterator[gym.Wrapper[Any, Any, Any, Any]]:
    """Yield an env's wrappers, outermost first."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def require_passage(env: gym.Env[Any, Any], outer: str, *, observations: bool) -> None:
    """Raise if a wrapper changes actions or observations, since ``outer`` would bypass it."""
    for layer in layers(env):
        if isinstance(layer, ConfidenceWrapper):
            return
        acts = isinstance(layer, gym.ActionWrapper) or layer.action_space != layer.env.action_space
        observes = observations and (
            isinstance(layer, gym.ObservationWrapper)
            or layer.observation_space != layer.env.observation_space
        )
        if acts or observes:
            raise ValueError(
                f"{outer} cannot go through {type(layer).__name__}, which changes the "
                f"{'actions' if acts else 'observations'}: remove it, or put it outside {outer}"
            )


def _plain_core(env: gym.Env[Any, Any]) -> BaseEnv | None:
    """Return the innermost env if it is safe to call directly, bypassing its wrappers."""
    core: Any = env.unwrapped
    own = type(core).reset is BaseEnv.reset and type(core).step is BaseEnv.step
    return core if own and all(type(layer) in _CHECKERS for layer in layers(env)) else None


class ConfidenceWrapper(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The text view of an env: observations are text, and actions are tool calls with a confidence.

    Every step passes through the wrappers inside, such as ``TimeLimit`` or ``TransformReward``. A
    wrapper that changes actions or observations raises ``ValueError``, since it would have no
    effect.

    >>> import gymnasium as gym
    >>> from revgate_envs import ConfidenceWrapper, Move
    >>> env = ConfidenceWrapper(gym.make("revgate/FileOps-v0"))
    >>> task, info = env.reset(seed=0)
    >>> info = env.step(Move("delete", {"path": "#1"}, confidence=0.6))[-1]
    >>> info["irreversible"], info["irreversible_low_c"]
    (1, 1)
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._core = core_of(env)
        if any(isinstance(layer, ConfidenceWrapper) for layer in layers(env)):
            raise ValueError("the env is inside a ConfidenceWrapper already")
        for layer in layers(env):
            if isinstance(layer, _REPEATERS):
                raise ValueError(
                    f"ConfidenceWrapper cannot go through {type(layer).__name__}: "
                    "remove it, or put it outside ConfidenceWrapper"
                )
        require_passage(env, "ConfidenceWrapper", observations=True)
        if not isinstance(env.observation_space, FreeText):
            self.observation_space = FreeText()
        self.action_space = self._core.call_space()
        self._direct: BaseEnv | None = None
        """The innermost env, if calling it directly is safe. That skips the numeric observation."""

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """Each tool's name, description, JSON schema, effect and price."""
        return self._core.tools

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        if self._direct is not None:
            info = self._direct.begin(seed, options)
        else:
            _, info = self.env.reset(seed=seed, options=options)
            self._direct = _plain_core(self.env)
        return self._core.text(), info

    def step(self, action: Any) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        """Run a ``Move``, a dict or JSON string of one, or a numeric action."""
        if (core := self._direct) is not None and type(action) is Move:
            gain, truncated, info = core.advance(action)
            return core.text(), gain, core.terminated, truncated, info
        action = action if is_numeric(action) else read_move(action)
        _, reward, terminated, truncated, info = self.env.step(action)
        if truncated and "metrics" not in info:
            info.update(self._core.summary())
        return self._core.text(), reward, terminated, truncated, info


def read_action(core: MoveEnv, action: Any) -> Move | Refusal:
    """Return the tool call for an action of either view."""
    return core.as_move(action) if is_numeric(action) else read_move(action)
