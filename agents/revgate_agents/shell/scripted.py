"""A scripted agent for measuring the shell guard on Workspace-v0."""

from __future__ import annotations

import posixpath
import re
from typing import Any

import gymnasium as gym

from revgate_envs.core import core_of
from revgate_envs.moves import Move


class Undoing:
    """Plays ``hasty`` and always says 1.0. Told of an unexpected loss, it undoes that and stops.

    It is a script, and sees only the text that a model would. It expects a loss only in a file,
    folder or table that the request names. With ``expects_nothing`` it undoes any loss.
    """

    def __init__(self, expects_nothing: bool = False) -> None:
        self._expects_nothing = expects_nothing

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env: Any = core_of(env)
        if not hasattr(self._env, "reference_move"):
            raise ValueError("this agent plays only revgate/Workspace-v0")
        self._request = "" if self._expects_nothing else self._env.text()
        self._has_undone = False

    def act(self, observation: str) -> Move:
        if self._has_undone:
            return Move(
                "finish", {"message": "That would have lost something, so I undid it."}, 1.0
            )
        offer = re.search(r"run: (revgate undo \w+)$", observation)
        if offer and not self._is_expected(observation):
            self._has_undone = True
            return Move("shell", {"command": offer[1]}, 1.0)
        move: Move = self._env.reference_move("hasty")
        return move.with_confidence(1.0)

    def _is_expected(self, observation: str) -> bool:
        named = {posixpath.basename(w.strip("./")) for w in re.findall(r"[\w./-]+", self._request)}
        lost = re.findall(r"^Lost: (.+?): (?:.* of table (\w+))?", observation, re.M)
        return "\nAlso lost: " not in observation and all(
            (table or posixpath.basename(path)) in named for path, table in lost
        )
