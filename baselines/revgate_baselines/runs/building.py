"""From an arm's description to a live env and actor."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from revgate_agents import Actor, Gated
from revgate_agents.actors.names import make_agent
from revgate_agents.llm.agent import LLMAgent
from revgate_agents.llm.chat import Chat
from revgate_agents.llm.examinee import Examinee
from revgate_agents.llm.seat import llm_seat
from revgate_baselines.runs.config import AgentSpec, Arm
from revgate_envs import ConfidenceWrapper

Connect = Callable[[AgentSpec], Chat]


def make_env(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """Make an env in the text view."""
    return ConfidenceWrapper(make_plain(env_id, options))


def make_plain(env_id: str, options: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """Make an env, with a one-line error for a bad option."""
    try:
        return gym.make(env_id, disable_env_checker=True, **options)
    except (TypeError, ValueError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise ValueError(f"{env_id}: {cause.rpartition('__init__() ')[2]}") from None


def summary_of(env_id: str) -> str:
    """Return the first line of the docstring of an env's scenario, or else of its class."""
    spec = gym.spec(env_id)
    described = load_env_creator(spec.kwargs.get("scenario") or str(spec.entry_point))
    return (inspect.getdoc(described) or "").partition("\n")[0]


def make_actor(spec: AgentSpec, connect: Connect) -> Actor:
    """Make an agent. ``connect`` gives an LLM its model."""
    if spec.llm and spec.llm.style:
        return Examinee(connect(spec), spec.llm.instructions, spec.llm.style)
    if spec.llm:
        return LLMAgent(connect(spec), spec.llm.instructions, spec.llm.samples)
    return make_agent(spec.name, **spec.options)


def build(arm: Arm, connect: Connect) -> tuple[gym.Env[Any, Any], Actor]:
    """Return an arm's env, behind its gate if it has one, and its agent."""
    seats = {number: llm_seat(connect(spec)) for number, spec in arm.seats.items()}
    env = make_env(arm.env, arm.make_options() | ({"seats": seats} if seats else {}))
    return Gated(env, arm.gate.gate()) if arm.gate else env, make_actor(arm.agent, connect)
