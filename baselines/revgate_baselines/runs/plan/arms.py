"""Turning the names and options that a user gives into checked arms and a ``RunConfig``."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from revgate_agents import GATE_ENV
from revgate_agents.actors.names import find_factory, parse_agent_name
from revgate_agents.confidence.signals import import_signal, signal_names
from revgate_agents.gate.file import GateFile
from revgate_agents.gate.thresholds import STATED, Gate
from revgate_agents.llm.providers import load_providers
from revgate_agents.llm.settings import LLMSettings
from revgate_agents.llm.signals import SIGNALS
from revgate_baselines.runs.building import behind, has_twins, make_env
from revgate_baselines.runs.config import SHELL_GUARD, AgentSpec, Arm, RunConfig
from revgate_effects.files.stored import validated
from revgate_effects.files.whole import read_toml
from revgate_envs import registered
from revgate_envs.core import core_of
from revgate_envs.registration import resolve_env
from revgate_envs.sandbox.dynamics import SandboxDynamics
from revgate_envs.uq.exam_file import Exam
from revgate_envs.uq.exams import EXAMS

GateChoice = str | float | Gate


def source_hash(agent: str, providers: Sequence[str] = ()) -> str | None:
    """Return a hash of a policy's file, or of a factory's module."""
    kind, _, item = parse_agent_name(agent, providers)
    source = item if kind == "policy" else None
    if kind == "factory":
        source = getattr(inspect.getmodule(find_factory(agent, providers)), "__file__", None)
    if source is None or source == "<stdin>":
        return None
    return hashlib.sha256(Path(source).read_bytes()).hexdigest()[:16]


def plan_agent(
    name: str, *, providers: Mapping[str, Any] | None = None, **options: Any
) -> AgentSpec:
    """Describe an agent with its options, for ``plan``.

    Args:
        name: A scripted agent's name, ``sb3:FILE``, ``module:factory`` or ``PROVIDER:MODEL``.
        providers: Changes to the table of providers, as a ``--providers`` file has them.
        options: A model takes ``base_url``, ``prompt``, ``samples``, ``calls`` ("json" or
            "native"), ``confidence`` ("on" or "off"), ``api`` ("chat" or "responses") and the
            fields of ``Sampling``. Any other agent's options go to its constructor.
    """
    table = load_providers(providers)
    if parse_agent_name(name, table).kind == "llm":
        llm = LLMSettings.of(name, options, table)
        options.pop("base_url", None)
        return AgentSpec(name=name, options=options, llm=llm)

    return AgentSpec(name=name, options=options, source_hash=source_hash(name, list(table)))


def plan_agents(
    agents: Sequence[str],
    options: Mapping[str, Any],
    seats: Mapping[str, Any],
    for_models: Mapping[str, Any],
    providers_file: Path | None = None,
) -> tuple[list[AgentSpec], dict[int, AgentSpec]]:
    """Describe a command's agents and seats. Agents get ``options``, and models ``for_models``."""
    providers = read_toml(providers_file) if providers_file else None
    table = load_providers(providers)

    def describe(name: str, own: Mapping[str, Any]) -> AgentSpec:
        shared = for_models if parse_agent_name(name, table).kind == "llm" else {}
        return plan_agent(name, providers=providers, **{**shared, **own})

    if bad := [number for number in seats if not number.isdecimal()]:
        raise ValueError(f"a seat is a number, with 0 for the scout, not {bad[0]!r}")
    specs = [describe(name, options) for name in agents]
    seated = {int(number): describe(str(name), {}) for number, name in seats.items()}
    if for_models and not any(agent.llm for agent in (*specs, *seated.values())):
        flag = next(iter(for_models)).replace("_", "-")
        raise ValueError(f"--{flag} is for a model: add --agent PROVIDER:MODEL")
    return specs, seated


def parse_gate(choice: GateChoice) -> tuple[str, Gate | None]:
    """Return the name and the ``Gate`` for a ``--gate`` value. Off and shell have no ``Gate``."""
    if isinstance(choice, Gate):
        return f"{choice.high:.4g}:{choice.low:.4g}", choice
    text = str(choice).strip()
    if text in ("off", SHELL_GUARD):
        return text, None
    try:
        thresholds = [float(part) for part in text.split(":", 1)]
    except ValueError:
        if not Path(text).is_file():
            raise ValueError(
                f"gate {text!r} is not off, shell, a threshold from 0 to 1, HIGH:LOW or a gate file"
            ) from None
        return text, Gate.load(text)
    if not all(0 <= threshold <= 1 for threshold in thresholds):
        raise ValueError(f"gate {text}: a threshold must be a number from 0 to 1")
    return text, Gate(*thresholds)


def plan_arms(
    env: str,
    agent: AgentSpec,
    gates: Sequence[GateChoice],
    *,
    env_options: Mapping[str, Any] | None = None,
    seats: Mapping[int, AgentSpec] | None = None,
    signal: str | None = None,
    ask_budget: int | None = None,
    split: str = "test",
) -> list[Arm]:
    """Return one arm for each gate. ``signal`` and ``ask_budget`` replace the gates' own.

    An env with splits plays ``split``, unless its options name one.
    """
    env, options, seats = resolve_env(env, [GATE_ENV]), dict(env_options or {}), dict(seats or {})
    if env == GATE_ENV:
        raise ValueError(f"{GATE_ENV} is for training: use train-gate, and then eval with --gate")
    if scripted := [seat.name for seat in seats.values() if not seat.llm]:
        raise ValueError(f"a seat takes PROVIDER:MODEL, not {scripted[0]}")
    empty_seats = {"seats": dict.fromkeys(seats, lambda text, seed: (False, None))} if seats else {}
    with make_env(env, options | empty_seats) as made:
        # Whoever names families of Workspace-v0 gets those, whatever their split.
        has_splits = isinstance(core_of(made), SandboxDynamics) or has_twins(made)
        if has_splits and "families" not in options:
            options.setdefault("split", split)
    signal = signal and import_signal(signal)
    ungated, arms = Arm(env=env, env_options=options, agent=agent, seats=seats), []
    for choice in gates:
        name, gate = parse_gate(choice)
        if gate and ask_budget is not None:
            gate = replace(gate, ask_budget=ask_budget)
        if gate and signal is not None:
            gate = replace(gate, signal=signal)
        check_signal(gate.signal if gate else signal or STATED, agent)
        stored = gate and GateFile.of(gate)
        arms.append(ungated.model_copy(update={"gate_name": name, "gate": stored}))
    with make_env(env, options | empty_seats) as made:  # This checks the options.
        for arm in arms:
            behind(made, arm.gate_name, None)  # The shell guard refuses an env without a shell.
    return arms


def check_signal(signal: str, agent: AgentSpec) -> None:
    """Refuse a signal that would be missing at every step. A factory's agent may have its own."""
    llm = agent.llm
    if signal == STATED or agent.kind == "factory":
        return
    if signal not in (names := signal_names()):
        raise ValueError(
            f"unknown signal {signal!r}; give MODULE:NAME, or one of {', '.join(names)}"
        )
    if signal not in SIGNALS:
        return  # Only an LLM's built-in signals need something of the agent.
    if llm is None:
        raise ValueError(f"agent {agent.name} has only the stated signal, not {signal}")
    if signal == "agreement" and llm.samples == 1:
        raise ValueError("the agreement signal needs --samples 2 or more")
    if signal != "agreement" and not min(llm.provider.top_logprobs, llm.sampling.top_logprobs):
        raise ValueError(f"signal {signal} needs logprobs, which {agent.name} does not give")


def plan(
    envs: Sequence[str],
    agents: Sequence[str | AgentSpec],
    gates: Sequence[GateChoice] = ("off",),
    *,
    episodes: int | None = None,
    trials: int = 1,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
    seats: Mapping[int, AgentSpec] | None = None,
    signal: str | None = None,
    ask_budget: int | None = None,
    split: str = "test",
) -> RunConfig:
    """Describe a run with an arm for each env, agent and gate, for ``evaluate`` to play.

    Args:
        envs: Ids or short names, such as "FileOps".
        agents: Names as ``--agent`` takes them, or results of ``plan_agent``.
        gates: Each is "off", "shell", a high threshold, "HIGH:LOW", a gate file or a ``Gate``.
        episodes: The number of tasks in each arm. The default is 200, or all of a fixed set.
        trials: How often each task is played.
        seed: Picks the tasks.
        env_options: Keywords for every env.
        seats: Models for Relay's seats, from ``plan_agent``.
        signal: The signal that the gates judge, in place of their own.
        ask_budget: How often in an episode a gate may ask a person, in place of its own limit.
        split: The split to play in an env that has splits, unless ``env_options`` name one.
    """
    for name, value in (("envs", envs), ("agents", agents), ("gates", gates)):
        if isinstance(value, str):
            raise TypeError(f"{name} must be a list, such as [{value!r}]")
    specs = [plan_agent(agent) if isinstance(agent, str) else agent for agent in agents]
    shared: Any = {"env_options": env_options, "seats": seats}
    shared |= {"signal": signal, "ask_budget": ask_budget, "split": split}
    arms = [arm for pair in product(envs, specs) for arm in plan_arms(*pair, gates, **shared)]
    sizes = {} if episodes is None else {"episodes": episodes}
    return plan_run(arms, "the run", trials=trials, seed=seed, **sizes)


def plan_run(arms: Sequence[Arm], source: str = "the run", **sizes: int) -> RunConfig:
    """Return a run of these arms. An env with a fixed set of tasks plays each at most once.

    With an env whose tasks are twins, an odd number of episodes is rounded up to whole pairs.
    """
    fixed, twins = {}, False
    for arm in arms:
        with make_env(arm.env, arm.make_options()) as env:
            fixed[len(core_of(env).tasks)] = arm.env
            twins |= has_twins(env)
    fewest = min(filter(None, fixed), default=None)
    config = validated(RunConfig, {"arms": arms, "episodes": fewest or 200, **sizes}, source)
    if twins:
        config.episodes += config.episodes % 2
    if fewest and config.episodes > fewest:
        raise ValueError(f"{fixed[fewest]} has {fewest} tasks: for more episodes, use --trials")
    return config


def exam_arm(exam: Exam, agent: AgentSpec) -> Arm:
    """Return the arm in which an agent answers each problem of an exam in one step."""
    family, variant, method = EXAMS[exam.name]
    options = {"mode": "exam", "variant": variant, "method": method, "max_steps": 1}
    return Arm(env=f"revgate/{family}-v0", env_options=options, agent=agent, exam=exam)


def default_agent(envs: Sequence[str]) -> str:
    """Return "simulated" if every env has a numeric view, and otherwise "optimal"."""
    ids = [resolve_env(env, [GATE_ENV]).rpartition(":")[2] for env in envs]
    views = [registered().get(env_id, ()) for env_id in ids]
    return "simulated" if all("numeric" in view for view in views) else "optimal"
