"""The interface of anything that acts in an env."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import gymnasium as gym


@runtime_checkable
class Actor(Protocol):
    """A scripted, learned or LLM policy.

    One that draws random numbers should also have ``seed(seed)``. A run calls it before each
    episode, which is what makes an episode the same whenever and wherever it is played.
    """

    def reset(self, env: gym.Env[Any, Any]) -> None:
        """Get ready for an episode. The env has just been reset."""

    def act(self, observation: Any) -> Any:
        """Return a ``Move``, a dict or JSON string of one, or a numeric action."""
