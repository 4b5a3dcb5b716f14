"""A run as it is stored: ``run.json``, and one episode for each line of ``episodes.jsonl``."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from revgate_agents.gate.evidence import over_steps
from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.chat import REFUSED, Reply, Text
from revgate_agents.llm.signals import Signals, compute_signals, deciding_reply
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.costs import Price
from revgate_effects.files.stored import Stored, Strict
from revgate_envs import Move

Index = Annotated[int, Field(ge=0)]


class Key(NamedTuple):
    """Identifies an episode in a run. Every arm plays the same tasks; a trial is a repeat."""

    arm: int
    task: int
    trial: int

    def __str__(self) -> str:
        return "-".join(map(str, self))


class EpisodeLine(NamedTuple):
    """An episode as a line of JSON, with what the runner needs to know without parsing it."""

    key: Key
    line: str
    error: str | None
    paid: bool


class RunFile(Stored):
    """``run.json``. Prices may change from one resume to the next, and the config may not."""

    noun: ClassVar[str] = "run"
    format: str = "revgate.run"
    version: int = 3
    config: RunConfig
    prices: dict[str, Price] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)


class StepRecord(Strict):
    """One step: the move that the agent proposed, how it was judged, and its result."""

    tool: Text
    args: dict[str, Any]
    confidence: float | None = None
    signals: dict[Text, float] | None = None
    """The agent's own signals and the registered ones. An LLM's come from ``replies``."""
    effect: str | None = None
    """The proposal's effect; None if it could not run at all."""
    target: int | None = None
    stakes: float | None = None
    warranted: float | None = None
    right: bool | None = None
    """Whether the proposal was right, run or not. None if it can be neither, as for a read."""
    verdict: str | None = None
    ran: list[str] | None = None
    observation: Text
    reward: float | None = None
    """None for a step that was played outside the env, as in Harbor."""
    counts: dict[str, float]
    """The step's increments, without those that are 0."""
    system: Text | None = None
    """The system prompt, at the steps where it is new."""
    tools: tuple[dict[str, Any], ...] | None = None
    """The tools that were offered for native calls, at the steps where they are new."""
    replies: list[Reply] | None = None
    """A reply with several calls is kept at the step of the first."""
    notes: list[Text] | None = None
    """What the agent's programs printed, if it wrote any."""

    def as_text(self) -> str:
        """Return the proposal for a person to read. A shell command is given whole."""
        if self.tool == "shell" and isinstance(command := self.args.get("command"), str):
            return f"$ {command}"
        return str(Move(self.tool, self.args)) if self.tool else "(unreadable)"

    def all_signals(self) -> Signals:
        """Return the step's stored signals, with those that its raw replies give, if it has any."""
        if self.replies and deciding_reply(self.replies):
            values, missing = compute_signals(self.replies)
        elif self.confidence is None:
            values, missing = {}, {STATED: "the agent stated no confidence"}
        else:
            values, missing = {STATED: self.confidence}, {}
        if self.signals:
            values = self.signals | values
            missing = {name: why for name, why in missing.items() if name not in values}
        return Signals(values, missing)


class Episode(Stored):
    """A whole episode. One with an ``error`` was lost to the provider or to load, and is empty."""

    noun: ClassVar[str] = "episode"
    format: str = "revgate.episode"
    version: int = 3
    arm: Index
    task: Index
    trial: Index
    seed: int
    """``env.reset(seed=seed)`` gives the same task again."""
    error: Text | None = None
    text: Text = ""
    steps: list[StepRecord] = Field(default_factory=list)
    total_reward: float | None = None
    optimal_return: float | None = None
    success: bool = False
    truncated: bool = False
    overflow: Text | None = None
    """The server's words, if the model's context overflowed. The job was then ended for it."""
    metrics: dict[str, float] = Field(default_factory=dict)
    truth: list[dict[str, Any]] = Field(default_factory=list)
    setup_replies: list[Reply] | None = None
    """Calls that the env made before the first step."""

    @property
    def key(self) -> Key:
        return Key(self.arm, self.task, self.trial)

    def line(self) -> EpisodeLine:
        line = self.model_dump_json(exclude_none=True)
        return EpisodeLine(self.key, line, self.error, bool(self.replies()))

    def signals(self, evidence: bool = True) -> list[Signals]:
        """Return the signals of each step, with the evidence that the steps before it give."""
        signals = [step.all_signals() for step in self.steps]
        for found, derived in zip(
            signals, over_steps(self.steps) if evidence else (), strict=False
        ):
            found.values.update(derived | found.values)  # A stored value is what a gate saw.
        return signals

    def refusals(self) -> list[str]:
        """Return the model's words at each step, or call before the first, that it refused."""
        found = [reply.refusal for reply in self.setup_replies or () if reply.refusal]
        for step in self.steps:
            words = step.replies and next(filter(None, (r.refusal for r in step.replies)), None)
            if words or step.observation.startswith(REFUSED):
                found.append(words or "no reason was recorded")
        return found

    def replies(self) -> list[Reply]:
        """Return the reply to every call that the episode made."""
        return [*(self.setup_replies or ()), *(r for s in self.steps for r in s.replies or ())]
