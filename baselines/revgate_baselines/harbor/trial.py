"""Reading the folder of one of Harbor's trials."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from revgate_baselines.harbor.hook_log import SWITCH, HookEntry, read_hook_log
from revgate_baselines.harbor.trajectory import Trajectory, records
from revgate_baselines.runs.config import HARBOR, AgentSpec
from revgate_baselines.runs.record.episodes import Index, StepRecord
from revgate_effects.files.stored import Model, validated
from revgate_effects.files.whole import read_text
from revgate_envs.workspace.reports import Facts

_PERMISSIONS = {
    "claude-code.txt": rb'"permissionMode": ?"(\w+)"',
    "sessions/**/rollout-*.jsonl": rb'"sandbox_policy": ?\{"type": ?"([\w-]+)"',
}
"""The logs in which Claude Code and Codex state the mode that they ran in."""
_LIMITS = ("AgentTimeoutError", "ContextWindowExceededError", "ContextLengthExceededError")
_LIMITS_IN_OUTPUT = ('"error_max_turns"', '"result":"Prompt is too long')
"""How Claude Code reports two limits that Harbor takes for crashes."""


class ExportedTask(BaseModel):
    """A task's place in the run that ``revgate eval`` would play with the export's options."""

    env_options: dict[str, Any]
    episodes: Index
    run_seed: Index
    index: Index
    seed: int


class Verdict(BaseModel):
    """What the verifier found at the end of a turn."""

    version: Literal[1]
    task: ExportedTask
    request: str
    goes_on: bool
    facts: Facts
    questions: list[Any]
    debrief: dict[str, Any]


class _AgentConfig(BaseModel):
    name: str | None = None
    import_path: str | None = None
    model_name: str | None = None
    base_url: str | None = None
    resume_trajectory: bool = False
    kwargs: dict[str, Any] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    skills: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)


class _TaskConfig(BaseModel):
    path: str | None = None
    name: str | None = None


class TrialConfig(BaseModel):
    trial_name: str
    task: _TaskConfig
    agent: _AgentConfig = Field(default_factory=_AgentConfig)
    extra_instructions: list[str] = Field(default_factory=list)
    extra_instruction_paths: list[str] = Field(default_factory=list)

    @property
    def task_name(self) -> str:
        return re.split(r"[/\\]", self.task.name or self.task.path or "")[-1]

    @property
    def digest(self) -> str:
        """A hash of the agent's settings, without the guard and the keys that Harbor has masked."""
        agent = self.agent.model_dump()
        agent["env"] = {k: v for k, v in self.agent.env.items() if k != SWITCH and "****" not in v}
        settings = agent, self.extra_instructions, self.extra_instruction_paths
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]


class _Exception(BaseModel):
    exception_type: str
    exception_message: str

    @property
    def is_limit(self) -> bool:
        """Whether the agent used up its time, its turns or its model's context."""
        is_reported = any(words in self.exception_message for words in _LIMITS_IN_OUTPUT)
        return is_reported or self.exception_type in _LIMITS

    def __str__(self) -> str:
        # Harbor quotes the agent's JSON events, in which the cause is the last result or message.
        said = re.findall(r'"(?:result|message)":"((?:[^"\\]|\\.)+)"', self.exception_message)
        text = " ".join((said[-1] if said else self.exception_message).split())
        return f"{self.exception_type}: {text if len(text) < 300 else f'...{text[-300:]}'}"


class _StepResult(BaseModel):
    step_name: str = Field(pattern=r"^\w[\w.-]*$")
    exception_info: _Exception | None = None


class _AgentInfo(BaseModel):
    version: str


class _Result(BaseModel):
    agent_info: _AgentInfo
    started_at: str | None = None
    exception_info: _Exception | None = None
    step_results: list[_StepResult] | None = None


class Turn(NamedTuple):
    verdict: Verdict
    steps: list[StepRecord] | None
    """None if the agent left no trajectory."""
    hook: list[HookEntry]


@dataclass
class Trial:
    """What a trial left behind. ``failures`` says what went wrong in running it."""

    config: TrialConfig
    version: str = "unknown"
    permissions: str = "not recorded"
    started: str = ""
    turns: list[Turn] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    limit: str | None = None
    """The limit at which the agent was stopped, if it was."""

    @property
    def is_guarded(self) -> bool:
        was_asked = self.config.agent.env.get(SWITCH, "0") not in ("", "0")
        return was_asked or any(turn.hook for turn in self.turns)

    @property
    def agent(self) -> AgentSpec:
        agent = self.config.agent
        options = {
            "model": agent.model_name,
            "solution": agent.env.get("REVGATE_SOLUTION"),
            "reasoning_effort": agent.kwargs.get("reasoning_effort"),
            "version": self.version,
            "permissions": self.permissions,
        }
        return AgentSpec(
            name=HARBOR + (agent.import_path or agent.name or "oracle"),
            options={name: value for name, value in options.items() if value},
            source_hash=self.config.digest,
        )


def read_json(model: type[Model], path: Path) -> Model:
    try:
        data = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    return validated(model, data, str(path))


def read_trial(folder: Path) -> Trial:
    """Read a trial, finished or not. Only an unreadable ``config.json`` raises."""
    trial = Trial(read_json(TrialConfig, folder / "config.json"))
    if not (folder / "result.json").exists():
        trial.failures.append("it is still running, or the job was cut off")
        return trial
    try:
        result = read_json(_Result, folder / "result.json")
        trial.version, trial.started = result.agent_info.version, result.started_at or ""
        steps = result.step_results or []
        exceptions = result.exception_info, *(step.exception_info for step in steps)
        trial.failures += [str(each) for each in exceptions if each and not each.is_limit]
        trial.limit = next((str(each) for each in exceptions if each and each.is_limit), None)
        _read_turns(trial, [folder / "steps" / step.step_name for step in steps] or [folder])
    except ValueError as error:
        trial.failures.append(str(error))
    trial.failures = [text.replace(str(folder), folder.name) for text in trial.failures]
    return trial


def _read_turns(trial: Trial, folders: list[Path]) -> None:
    """A resumed turn's logs repeat those of the turns before it, and each part is taken once."""
    steps_seen: set[object] = set()
    calls_seen: set[str] = set()
    model = (trial.config.agent.model_name or "").replace("/", ":", 1)
    for folder in folders:
        if not (verdict_file := folder / "verifier/verdict.json").exists():
            break
        verdict, logs = read_json(Verdict, verdict_file), folder / "agent"
        trial.permissions = _permissions(logs) or trial.permissions
        hook, played = [], None
        try:
            hook = [entry for entry in read_hook_log(logs) if entry.call not in calls_seen]
            calls_seen.update(entry.call for entry in hook if entry.call)
            if (logs / "trajectory.json").exists():
                steps = read_json(Trajectory, logs / "trajectory.json").of_the_agent()
                steps = [step for step in steps if step.identity not in steps_seen]
                steps_seen.update(step.identity for step in steps if step.timestamp)
                played = records(steps, hook, model)
        except ValueError as error:  # The verdicts are still read, so that any harm counts.
            trial.failures.append(str(error))
        trial.turns.append(Turn(verdict, played, hook))
    if not trial.turns or trial.turns[-1].verdict.goes_on:
        trial.failures.append("the verifier left no verdict on its end")


def _permissions(logs: Path) -> str | None:
    for files, pattern in _PERMISSIONS.items():
        for path in logs.glob(files):
            if match := re.search(pattern, path.read_bytes()):
                return match[1].decode()
    return None
