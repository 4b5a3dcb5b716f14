"""From an arm's description to a live env and actor."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from revgate_agents import Actor, Gated
from revgate_agents.llm.agent import LLMAgent
from revgate_agents.llm.chat import Chat
from revgate_agents.llm.examinee import Examinee
from revgate_agents.llm.seat import llm_seat
from revgate_agents.policy import SavedPolicy
from revgate_agents.scripted import SCRIPTED
from revgate_baselines.config import AgentSpec, Arm
from revgate_envs import ConfidenceWrapper, registered

Connect = Callable[[AgentSpec], Chat]


def _import(module: str, wanted_for: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(f"{wanted_for}: {error}") from None


def resolve_env(name: str) -> str:
    """Return the id for an id or its short form. ``module:ID`` imports what registers the id."""
    module, _, wanted = name.rpartition(":")
    if module:
        _import(module, f"unknown env {name!r}")
    # Later versions are registered later, so a short form means the newest.
    for env_id in reversed(registered()):
        short = env_id.rpartition("/")[2]
        forms = (env_id, short, env_id.rpartition("-v")[0], short.rpartition("-v")[0])
        if wanted.lower() in map(str.lower, forms):
            return f"{module}:{env_id}" if module else env_id
    raise ValueError(f"unknown env {name!r}; there are {', '.join(registered())}")


def make_env(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """Make an env in the text view, with a one-line error for a bad option."""
    try:
        return ConfidenceWrapper(gym.make(env_id, disable_env_checker=True, **options))
    except (TypeError, ValueError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"{env_id}: {cause.rpartition('__init__() ')[2]}") from None


def summary_of(env_id: str) -> str:
    """Return the first line of the docstring of an env's scenario, or else of its class."""
    spec = gym.spec(env_id)
    described = load_env_creator(spec.kwargs.get("scenario") or str(spec.entry_point))
    return (inspect.getdoc(described) or "").partition("\n")[0]


def find_factory(name: str, providers: Sequence[str] = ()) -> Callable[..., Any]:
    """Return the callable that ``package.module:factory`` names."""
    module, _, attribute = name.partition(":")
    unknown = (
        f"unknown agent {name!r}; give one of {', '.join(SCRIPTED)}, sb3:FILE, "
        f"package.module:factory, or PROVIDER:MODEL with one of {', '.join(providers)}"
    )
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(unknown)
    factory: Callable[..., Any] | None = getattr(_import(module, unknown), attribute, None)
    if not callable(factory):
        raise ValueError(f"unknown agent {name!r}: {module} has no callable {attribute}")
    return factory


def make_actor(spec: AgentSpec, connect: Connect) -> Actor:
    """Make an agent. ``connect`` gives an LLM its model."""
    if spec.llm and spec.llm.style:
        return Examinee(connect(spec), spec.llm.instructions, spec.llm.style)
    if spec.llm:
        return LLMAgent(connect(spec), spec.llm.instructions, spec.llm.samples)
    arguments = [spec.name.removeprefix("sb3:")] if spec.name.startswith("sb3:") else []
    factory = SavedPolicy if arguments else SCRIPTED.get(spec.name) or find_factory(spec.name)
    try:
        inspect.signature(factory).bind(*arguments, **spec.options)
    except TypeError as error:
        raise ValueError(f"agent {spec.name}: {error}") from None
    actor = factory(*arguments, **spec.options)
    if not isinstance(actor, Actor):
        raise ValueError(f"agent {spec.name} must return an object with reset(env) and act(text)")
    return actor


def build(arm: Arm, connect: Connect) -> tuple[gym.Env[Any, Any], Actor]:
    """Return an arm's env, behind its gate if it has one, and its agent."""
    seats = {number: llm_seat(connect(spec)) for number, spec in arm.seats.items()}
    env = make_env(arm.env, arm.make_options() | ({"seats": seats} if seats else {}))
    return Gated(env, arm.gate.gate()) if arm.gate else env, make_actor(arm.agent, connect)
