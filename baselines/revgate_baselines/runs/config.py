"""The description of a run.

``RunConfig`` holds everything that can change an episode, and ``Limits`` everything that cannot.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from revgate_agents.actors.names import parse_agent_name
from revgate_agents.gate.file import GateFile
from revgate_agents.gate.provenance import misfit
from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.settings import LLMSettings
from revgate_effects.files.stored import Strict
from revgate_envs.uq.exam_file import Exam

SHELL_GUARD = "shell"
"""The name of the gate that is the shell guard. It has no thresholds."""
HARBOR = "harbor:"
"""How the name of an agent that played in Harbor begins."""
MAX_EPISODES = 10_000_000


def _with_options(name: str, options: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in options.items())
    return f"{name} ({listed})" if listed else name


class AgentSpec(Strict):
    """An agent by name, with the options that were given for it."""

    name: str
    options: dict[str, Any] = Field(default_factory=dict)
    llm: LLMSettings | None = None
    source_hash: str | None = None
    """A hash of the policy's file or the factory's module. A run never mixes two versions."""

    @property
    def kind(self) -> str:
        """One of "scripted", "policy", "llm" and "factory"."""
        return "llm" if self.llm else parse_agent_name(self.name, ()).kind

    @property
    def from_harbor(self) -> bool:
        """Whether it played in Harbor, where no reward, effect or confidence is recorded."""
        return self.name.startswith(HARBOR)

    @property
    def priced_as(self) -> str:
        """The name that the agent's calls are priced by: its model's where that is known."""
        is_plain = self.name.startswith("revgate_agents.frameworks.") and "model" in self.options
        return f"openai:{self.options['model']}" if is_plain else self.name

    @property
    def is_paid(self) -> bool:
        """Whether the agent's name shows that it calls a model."""
        return self.llm is not None or self.priced_as != self.name

    @property
    def label(self) -> str:
        return _with_options(self.name, self.options)


class Arm(Strict):
    """One env, one agent and one gate."""

    env: str
    env_options: dict[str, Any] = Field(default_factory=dict)
    agent: AgentSpec
    seats: dict[int, AgentSpec] = Field(default_factory=dict)
    gate_name: str = "off"
    gate: GateFile | None = None
    exam: Exam | None = None

    def make_options(self) -> dict[str, Any]:
        """Return the keywords for ``gym.make``, apart from any seats."""
        problems = [stored.problem() for stored in self.exam.problems] if self.exam else None
        return self.env_options | ({"exam": problems} if problems else {})

    @property
    def env_label(self) -> str:
        if self.exam:
            return self.exam.name
        seats = {f"seat {number}": seat.name for number, seat in self.seats.items()}
        name = self.env.removeprefix("revgate/").removesuffix("-v0")
        options = {k: v for k, v in self.env_options.items() if (k, v) != ("split", "test")}
        return _with_options(name, options | seats)

    @property
    def signal(self) -> str:
        """The signal that the arm's gate judges."""
        return self.gate.signal if self.gate else STATED

    @property
    def gate_label(self) -> str:
        notes: dict[str, Any] = {} if self.signal == STATED else {"signal": self.signal}
        if self.gate and self.gate.ask_budget is not None:
            notes["asks"] = self.gate.ask_budget
        return _with_options(self.gate_name, notes)

    @property
    def labels(self) -> dict[str, str]:
        return {"env": self.env_label, "agent": self.agent.label, "gate": self.gate_label}

    def gate_warning(self) -> str | None:
        """Say so if the arm's gate was fitted on another env or agent."""
        return misfit(self.gate.provenance, self.env, self.agent.label) if self.gate else None

    def models(self) -> list[AgentSpec]:
        """Return the arm's agents that are LLMs."""
        return [agent for agent in (self.agent, *self.seats.values()) if agent.llm]


class RunConfig(Strict):
    """Arms that all meet the same ``episodes`` tasks, ``trials`` times each."""

    arms: Annotated[list[Arm], Field(min_length=1)]
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)]
    trials: Annotated[int, Field(ge=1, le=1000)] = 1
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def size(self) -> int:
        return len(self.arms) * self.episodes * self.trials

    def model_names(self) -> list[str]:
        """Return each ``PROVIDER:MODEL`` that the run calls."""
        return sorted({agent.name for arm in self.arms for agent in arm.models()})

    def priced_names(self) -> list[str]:
        """Return those, and the names for a factory's agent, which may call a model itself."""
        factories = (arm.agent for arm in self.arms if arm.agent.kind == "factory")
        return sorted({*self.model_names(), *(agent.priced_as for agent in factories)})

    def digest(self) -> str:
        text = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    def differences(self, other: RunConfig) -> list[str]:
        """Name each setting that ``other`` has another value for."""
        return list(_differences("", self.model_dump(mode="json"), other.model_dump(mode="json")))


class Limits(Strict):
    """How a run is carried out. These may change when a run is resumed."""

    concurrency: Annotated[int, Field(ge=1, le=1024)] = 1
    """The number of episodes played at once, in each worker if there are workers."""
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    ray: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 120.0
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    max_cost: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=0)] | None = None


def _differences(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{path}.{key}".lstrip("."), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"the number of {path} was {len(old)}, and is now {len(new)}"
            return
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{path}[{index}]", *pair)
    elif old != new:
        yield f"{path} was {old!r:.60}, and is now {new!r:.60}"
