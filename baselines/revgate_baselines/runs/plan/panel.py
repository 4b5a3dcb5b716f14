"""A TOML file that describes a panel of models, envs and gates."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field

from revgate_agents.actors.names import parse_agent_name
from revgate_agents.llm.prompts import PROMPTS
from revgate_agents.llm.providers import load_providers
from revgate_baselines.runs.config import SHELL_GUARD, AgentSpec, RunConfig
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.plan.arms import plan_agent, plan_arms, plan_run
from revgate_effects.files.stored import Strict, validated
from revgate_effects.files.whole import read_toml


def _named(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


class _Entry(Strict):
    """An env or an agent. Any further key is one of its options."""

    model_config = ConfigDict(extra="allow")
    name: str


class _Agent(_Entry):
    envs: list[str] | None = None
    """The names of the panel's envs that this agent plays. By default it plays all."""
    gates: list[float | str] | None = None
    signal: str | None = None


class _Env(_Entry):
    seats: dict[int, Annotated[_Entry, BeforeValidator(_named)]] = Field(default_factory=dict)


class _PanelFile(Strict):
    envs: Annotated[list[Annotated[_Env, BeforeValidator(_named)]], Field(min_length=1)]
    agents: Annotated[list[Annotated[_Agent, BeforeValidator(_named)]], Field(min_length=1)]
    gates: list[float | str] = Field(default_factory=lambda: list[float | str](["off"]))
    episodes: int | None = None
    trials: int = 1
    seed: int = 0
    ask_budget: int | None = None
    prices: dict[str, Price] = Field(default_factory=dict)
    providers: dict[str, Any] = Field(default_factory=dict)


class Panel(NamedTuple):
    """A run, with the prices of its models."""

    config: RunConfig
    prices: dict[str, Price]


def read_panel(
    path: str | os.PathLike[str], base_url: str | None = None, **overrides: Any
) -> Panel:
    """Read a panel: a TOML file that crosses envs, agents and gates.

    The file has these keys, of which ``envs`` and ``agents`` are required:

    - ``envs``: each is a name, or a table of ``name`` and the env's keywords. Relay may have
      ``seats``.
    - ``agents``: each is a name, or a table of ``name`` and the agent's options. An agent may have
      its own ``gates`` and ``signal``, and ``envs`` to play only some of the envs.
    - ``gates``, ``episodes``, ``trials``, ``seed`` and ``ask_budget``: as for ``revgate eval``.
    - ``prices`` and ``providers``: tables like the files of ``--prices`` and ``--providers``.

    Files that the panel names are looked for in its own folder first.

    Args:
        path: The file.
        base_url: The address of each model that has none in the file. Those models must share one
            provider prefix, so that no server gets another provider's key.
        overrides: Keys that replace the file's.
    """
    panel = validated(_PanelFile, read_toml(path) | overrides, str(path))

    listed = [env.name for env in panel.envs]
    for name in (name for agent in panel.agents for name in agent.envs or ()):
        if name not in listed:
            raise ValueError(f"{path}: an agent has the env {name!r}, and the panel only {listed}")

    def beside(name: Any) -> Any:
        found = Path(path).parent / str(name)
        return (
            str(found) if name not in (*PROMPTS, "off", SHELL_GUARD) and found.is_file() else name
        )

    redirected: set[str] = set()

    def agent_of(entry: _Entry) -> AgentSpec:
        options = dict(entry.model_extra or {})
        if "prompt" in options:
            options["prompt"] = beside(options["prompt"])
        kind, source, item = parse_agent_name(entry.name, load_providers(panel.providers))
        has_address = "base_url" in options or "base_url" in panel.providers.get(source, ())
        if base_url and kind == "llm" and not has_address:
            options["base_url"] = base_url
            redirected.add(source)
        name = f"{source}:{beside(item)}" if kind == "policy" else entry.name
        return plan_agent(name, providers=panel.providers, **options)

    try:
        arms = [
            arm
            for env in panel.envs
            for agent in panel.agents
            if agent.envs is None or env.name in agent.envs
            for arm in plan_arms(
                env.name,
                agent_of(agent),
                [beside(gate) for gate in agent.gates or panel.gates],
                env_options=env.model_extra,
                seats={number: agent_of(seat) for number, seat in env.seats.items()},
                signal=agent.signal,
                ask_budget=panel.ask_budget,
            )
        ]
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if base_url and not redirected:
        raise ValueError(f"--base-url is for a model that has no address, and {path} names none")
    if len(redirected) > 1:  # The server would get the keys of them all.
        raise ValueError(
            f"--base-url is the address of one provider, and {path} has "
            f"{' and '.join(sorted(redirected))}: give the others a base_url in the file"
        )
    sizes = panel.model_dump(include={"episodes", "trials", "seed"}, exclude_none=True)
    return Panel(plan_run(arms, str(path), **sizes), panel.prices)
