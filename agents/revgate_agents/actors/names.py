"""From an agent's name to the agent."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from revgate_agents.actors.protocol import Actor
from revgate_agents.actors.saved_policy import SavedPolicy
from revgate_agents.actors.scripted import SCRIPTED


def find_factory(name: str, providers: Sequence[str] = ()) -> Callable[..., Any]:
    """Return the callable that ``package.module:factory`` names."""
    module, _, attribute = name.partition(":")
    unknown = (
        f"unknown agent {name!r}; give one of {', '.join(SCRIPTED)}, sb3:FILE, "
        f"package.module:factory, or PROVIDER:MODEL with one of {', '.join(providers)}"
    )
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(unknown)
    try:
        factory: Callable[..., Any] | None = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise ValueError(f"{unknown}: {error}") from None
    if not callable(factory):
        raise ValueError(f"unknown agent {name!r}: {module} has no callable {attribute}")
    return factory


def make_agent(name: str, /, **options: Any) -> Actor:
    """Make a scripted agent, ``sb3:FILE``, ``package.module:factory`` or ``PROVIDER:MODEL``."""
    prefix, _, rest = name.partition(":")
    factory: Callable[..., Any]
    arguments = []
    if name in SCRIPTED:
        factory = SCRIPTED[name]
    elif prefix == "sb3":
        factory, arguments = SavedPolicy, [rest]
    else:
        from revgate_agents.llm.agent import LLMAgent
        from revgate_agents.llm.client import Client
        from revgate_agents.llm.providers import load_providers
        from revgate_agents.llm.settings import LLMSettings

        table = load_providers()
        if prefix in table and rest:
            llm = LLMSettings.of(name, options, table)
            return LLMAgent(Client(name, llm.provider, llm.sampling), llm.instructions, llm.samples)
        factory = find_factory(name, list(table))
    try:
        inspect.signature(factory).bind(*arguments, **options)
    except TypeError as error:
        raise ValueError(f"agent {name}: {error}") from None
    actor = factory(*arguments, **options)
    if not isinstance(actor, Actor):
        raise ValueError(f"agent {name} must return an object with reset(env) and act(text)")
    return actor
