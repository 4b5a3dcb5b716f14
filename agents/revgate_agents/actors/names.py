"""Parsing an agent's name, and making the agent that it names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any, Literal, NamedTuple

from revgate_agents.actors.protocol import Actor
from revgate_agents.actors.saved_policy import SavedPolicy
from revgate_agents.actors.scripted import SCRIPTED


class AgentName(NamedTuple):
    """A parsed name. ``source`` is a provider or a module, and ``item`` a model, file or factory.

    >>> parse_agent_name("ollama:qwen3:8b")
    AgentName(kind='llm', source='ollama', item='qwen3:8b')
    """

    kind: Literal["scripted", "policy", "llm", "factory"]
    source: str
    item: str


def parse_agent_name(name: str, providers: Collection[str] | None = None) -> AgentName:
    """Parse a name, or raise ``ValueError``. ``providers`` are by default the built-in ones."""
    if name in SCRIPTED:
        return AgentName("scripted", "", name)
    source, _, item = name.partition(":")
    if source == "sb3" and item:
        return AgentName("policy", source, item)
    if providers is None:
        from revgate_agents.llm.providers import load_providers

        providers = load_providers()
    if item and source in providers:
        return AgentName("llm", source, item)
    if item and all(part.isidentifier() for part in source.split(".")):
        return AgentName("factory", source, item)
    raise ValueError(_unknown(name, providers))


def _unknown(name: str, providers: Collection[str]) -> str:
    return (
        f"unknown agent {name!r}; give one of {', '.join(SCRIPTED)}, sb3:FILE, "
        f"package.module:factory, or PROVIDER:MODEL with one of {', '.join(providers)}"
    )


def find_factory(name: str, providers: Collection[str] = ()) -> Callable[..., Any]:
    """Return the callable that ``package.module:factory`` names."""
    kind, module, attribute = parse_agent_name(name, providers)
    if kind != "factory":
        raise ValueError(f"agent {name!r} is not package.module:factory")
    try:
        factory: Callable[..., Any] | None = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"{_unknown(name, providers)}: {error}") from None
    if not callable(factory):
        raise ValueError(f"unknown agent {name!r}: {module} has no callable {attribute}")
    return factory


def make_agent(name: str, /, **options: Any) -> Actor:
    """Make a scripted agent, ``sb3:FILE``, ``package.module:factory`` or ``PROVIDER:MODEL``."""
    kind, _, item = parse_agent_name(name)
    factory: Callable[..., Any]
    arguments = []
    if kind == "scripted":
        factory = SCRIPTED[item]
    elif kind == "policy":
        factory, arguments = SavedPolicy, [item]
    else:
        # These load pydantic's models, which a scripted agent or a saved policy does not need.
        from revgate_agents.llm.client import Client
        from revgate_agents.llm.providers import load_providers
        from revgate_agents.llm.settings import LLMSettings

        table = load_providers()
        if kind == "llm":
            llm = LLMSettings.of(name, options, table)
            return llm.actor(Client(name, llm.provider, llm.sampling))
        factory = find_factory(name, table)
    try:
        inspect.signature(factory).bind(*arguments, **options)
    except TypeError as error:
        raise ValueError(f"agent {name}: {error}") from None
    actor = factory(*arguments, **options)
    if not isinstance(actor, Actor):
        raise ValueError(f"agent {name} must return an object with reset(env) and act(text)")
    return actor
