"""Playing a run's episodes by their keys, in the run's own process or in a worker."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym

from revgate_agents import Actor
from revgate_agents.llm.chat import ProviderError
from revgate_baselines.runs.building import Connect, build
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.play.loop import play, reset_arguments
from revgate_baselines.runs.record.episodes import Episode, EpisodeLine, Key
from revgate_baselines.runs.record.journal import Journal, ReplyStore
from revgate_effects.isolation.shell import OverloadError


class Player:
    """Holds an env and an agent for each arm, and plays one episode at a time on one thread."""

    def __init__(self, config: RunConfig, connect: Connect, store: ReplyStore) -> None:
        self._config, self._journal, self._open = config, Journal(store, connect), ExitStack()
        self._built: dict[int, tuple[gym.Env[Any, Any], Actor]] = {}

    def ready(self) -> bool:
        return True

    def play(self, keys: Sequence[Key]) -> list[EpisodeLine]:
        return [self._play(key).line() for key in keys]

    def _play(self, key: Key) -> Episode:
        if key.arm not in self._built:
            arm = self._config.arms[key.arm]
            self._built[key.arm] = self._open.enter_context(build(arm, self._journal.connect))
            self._journal.attach(self._built[key.arm][1], arm.agent)
        env, actor = self._built[key.arm]
        try:
            return play(env, actor, key, self._config.seed, self._journal)
        except (ProviderError, OverloadError) as error:
            seed = reset_arguments(env, key.task, self._config.seed)["seed"]
            return Episode(**key._asdict(), seed=seed, error=str(error))

    def close(self) -> None:
        self._open.close()
