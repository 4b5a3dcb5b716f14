"""The interface of anything that acts in an env."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import gymnasium as gym


@runtime_checkable
class Actor(Protocol):
    """Anything that acts in an env: a script, a trained policy or a language model.

    An actor that draws random numbers should also have ``seed(seed)``. A run calls it before each
    episode, so that the episode is the same whenever and wherever it is played. If the actor has
    ``close()``, a run calls that at the end.
    """

    def reset(self, env: gym.Env[Any, Any]) -> None:
        """Get ready for an episode. The env has just been reset."""

    def act(self, observation: Any) -> Any:
        """Return a ``Move``, a dict or JSON string of one, or a numeric action."""
