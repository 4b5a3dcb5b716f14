"""Playing a run's episodes by their keys, in whichever process that is."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium as gym
from pydantic import Field

from revgate_agents import Actor
from revgate_agents.llm.chat import Chat, ProviderError
from revgate_agents.llm.client import Client
from revgate_baselines.runs.building import build
from revgate_baselines.runs.config import AgentSpec, RunConfig
from revgate_baselines.runs.journal import Journal, Journalled, Ledger
from revgate_baselines.runs.records import Episode, Key, Played
from revgate_baselines.runs.rollout import derive_seed, play
from revgate_effects.files.stored import Strict


class Limits(Strict):
    """How a run is carried out. None of this changes an episode, so a resume may change it."""

    concurrency: Annotated[int, Field(ge=1, le=1024)] = 1
    """Episodes at once, in each worker if there are any."""
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    ray: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 120.0
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    max_cost: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None


class Clients:
    """One client for each model, which a process's threads share."""

    def __init__(self, limits: Limits, stop: threading.Event | None = None) -> None:
        self._limits, self._stop = limits, stop
        self._made: dict[str, Chat] = {}
        self._lock = threading.Lock()

    def __call__(self, agent: AgentSpec) -> Chat:
        assert agent.llm is not None
        key = agent.model_dump_json()
        with self._lock:
            if key not in self._made:
                self._made[key] = Client(
                    agent.name,
                    agent.llm.provider,
                    agent.llm.sampling,
                    timeout=self._limits.timeout,
                    retries=self._limits.retries,
                    stop=self._stop,
                )
            return self._made[key]


class Player:
    """An env and an agent for each arm, for one thread."""

    def __init__(self, config: RunConfig, clients: Clients, ledger: Ledger) -> None:
        self._config, self._clients, self._journal = config, clients, Journal(ledger)
        self._built: dict[int, tuple[gym.Env[Any, Any], Actor]] = {}

    def ready(self) -> bool:
        return True

    def play(self, keys: Sequence[Key]) -> list[Played]:
        return [self._play(key).played() for key in keys]

    def _play(self, key: Key) -> Episode:
        if key.arm not in self._built:
            arm = self._config.arms[key.arm]
            self._built[key.arm] = build(arm, lambda a: Journalled(self._clients(a), self._journal))
        self._journal.begin(key)
        try:
            return play(*self._built[key.arm], key, self._config.seed, self._journal)
        except ProviderError as error:
            seed = derive_seed(self._config.seed, key.task)
            return Episode(**key._asdict(), seed=seed, error=str(error))

    def close(self) -> None:
        for _, actor in self._built.values():
            if hasattr(actor, "close"):
                actor.close()
