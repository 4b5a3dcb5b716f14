"""Making the env, the agent and the model clients that an arm describes."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from revgate_agents import Actor, Gate, Gated
from revgate_agents.actors.names import make_agent
from revgate_agents.llm.chat import Chat
from revgate_agents.llm.client import Client
from revgate_agents.llm.seat import llm_seat
from revgate_baselines.runs.config import SHELL_GUARD, AgentSpec, Arm, Limits
from revgate_envs import ConfidenceWrapper

Connect = Callable[[AgentSpec], Chat]


class Clients:
    """Returns the client for an agent's model. All threads of a process share each client."""

    def __init__(self, limits: Limits, stop: threading.Event | None = None) -> None:
        self._client = partial(Client, timeout=limits.timeout, retries=limits.retries, stop=stop)
        self._made: dict[str, Chat] = {}
        self._lock = threading.Lock()

    def __call__(self, agent: AgentSpec) -> Chat:
        assert agent.llm is not None
        key, llm = agent.model_dump_json(), agent.llm
        with self._lock:
            if key not in self._made:
                self._made[key] = self._client(agent.name, llm.provider, llm.sampling)
            return self._made[key]


def make_env(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """Make an env in the text view."""
    return ConfidenceWrapper(make_plain(env_id, options))


def make_plain(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """Make an env without the text view. A bad option raises a one-line ``ValueError``."""
    try:
        return gym.make(env_id, disable_env_checker=True, **options)
    except (TypeError, ValueError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"{env_id}: {cause.rpartition('__init__() ')[2]}") from None


def behind(env: gym.Env[Any, Any], name: str, gate: Gate | None) -> gym.Env[Any, Any]:
    """Return the env behind a gate, behind the shell guard, or as it is for "off"."""
    if gate is None and name == SHELL_GUARD:
        from revgate_agents.shell.workspace import ShellGuarded  # Its parsers are slow to import.

        return ShellGuarded(env)
    # A run's report says whether the gate was fitted elsewhere, so the wrapper need not.
    return Gated(env, replace(gate, provenance={})) if gate else env


def has_twins(env: gym.Env[Any, Any]) -> bool:
    """Say whether an env draws its tasks from ``families``, with seeds 2k and 2k + 1 as twins."""
    return bool(getattr(env.unwrapped, "families", ()))


def summary_of(env_id: str) -> str:
    """Return the first line of the docstring of an env's scenario, or else of its class."""
    spec = gym.spec(env_id)
    described = load_env_creator(spec.kwargs.get("scenario") or str(spec.entry_point))
    return (inspect.getdoc(described) or "").partition("\n")[0]


def make_actor(spec: AgentSpec, connect: Connect) -> Actor:
    """Make an agent. ``connect`` gives an LLM its model."""
    return spec.llm.actor(connect(spec)) if spec.llm else make_agent(spec.name, **spec.options)


def closing_actor(actor: Actor) -> AbstractContextManager[Any]:
    """Return a context that closes an agent on leaving, if the agent has ``close``."""
    return closing(actor) if hasattr(actor, "close") else nullcontext(actor)


@contextmanager
def build(arm: Arm, connect: Connect) -> Iterator[tuple[gym.Env[Any, Any], Actor]]:
    """Yield an arm's env, behind its gate if it has one, and its agent. Close both afterwards."""
    seats = {number: llm_seat(connect(spec)) for number, spec in arm.seats.items()}
    options = arm.make_options() | ({"seats": seats} if seats else {})
    with make_env(arm.env, options) as env, closing_actor(make_actor(arm.agent, connect)) as actor:
        yield behind(env, arm.gate_name, arm.gate.gate() if arm.gate else None), actor
