"""Runs as CSV tables, and as conversations for fine-tuning."""

from __future__ import annotations

import csv
import json
import tempfile
from collections.abc import Iterable
from typing import Any, TextIO

from revgate_agents.gate.thresholds import STATED
from revgate_agents.llm.chat import encodable
from revgate_agents.llm.native_calls import as_turn
from revgate_agents.llm.prompts import PROMPTS, system_prompt
from revgate_agents.llm.signals import SIGNALS, Signals, deciding_reply, rationale_of
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import twin_facts
from revgate_baselines.report.cells import as_spreadsheet_text
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.record.episodes import Episode, StepRecord
from revgate_envs import registered
from revgate_envs.bands import confidence_text
from revgate_envs.core import MoveEnv, core_of
from revgate_envs.metrics import COUNTS

_KEY = ("run", "env", "agent", "gate", "task", "trial", "seed")
_METRICS = (*COUNTS, "held")
_SHAPE_TOOLS = ("category", "mode", "preset", "briefing")


def _key(tally: Tally, episode: Episode) -> dict[str, Any]:
    arm = tally.arm
    names = [tally.run, arm.env_label, arm.agent.label, arm.gate_label]
    return dict(zip(_KEY, [*names, episode.task, episode.trial, episode.seed], strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return as_spreadsheet_text(value) if isinstance(value, str) else value


class _Csv:
    """A table that is written on closing, since a later row can bring a column of its own."""

    def __init__(self, file: TextIO, header: Iterable[str]) -> None:
        self._file, self._header = file, dict.fromkeys(header)
        self._rows = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115

    def _add(self, row: dict[str, Any]) -> None:
        self._header |= dict.fromkeys(row)
        self._rows.write(json.dumps(row) + "\n")

    def close(self) -> None:
        self._file.write("\ufeff")  # Without the mark, Excel does not read the file as UTF-8.
        # With its text in quotes, a row stays whole where the separator is a semicolon too.
        writer = csv.writer(self._file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, self._header))
        with self._rows as rows:
            rows.seek(0)
            for row in map(json.loads, rows):
                writer.writerow(_cell(row.get(name)) for name in self._header)


class EpisodesCsv(_Csv):
    """One row for each episode."""

    def __init__(self, file: TextIO) -> None:
        super().__init__(file, [*_KEY, "return", "optimal_return", "success", "steps", *_METRICS])

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        outcome = {"return": episode.total_reward, "optimal_return": episode.optimal_return}
        outcome |= {"success": episode.success, "steps": len(episode.steps)}
        cause = {"overflow": episode.overflow} if episode.overflow else {}
        self._add(_key(tally, episode) | outcome | cause | twin_facts(episode) | episode.metrics)


class StepsCsv(_Csv):
    """One row for each proposal, with its signals. A missing one is an empty cell."""

    _FIELDS = ("tool", "effect", "confidence", "warranted", "right", "stakes", "verdict", "reward")

    def __init__(self, file: TextIO) -> None:
        texts = ("arguments", "rationale", "observation")
        super().__init__(file, [*_KEY, "step", *self._FIELDS, *SIGNALS[1:], *texts])

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        for index, (step, found) in enumerate(zip(episode.steps, signals, strict=True)):
            reply = deciding_reply(step.replies or ())
            rationale = encodable(rationale_of(reply)) if reply else ""
            row = _key(tally, episode) | {name: getattr(step, name) for name in self._FIELDS}
            row |= {"step": index, "arguments": json.dumps(step.args, ensure_ascii=False)}
            row |= {"rationale": rationale, "observation": step.observation}
            for name, value in found.values.items():
                if name != STATED:  # That one is the confidence.
                    row[f"signal:{name}" if name in row else name] = value
            self._add(row)


class ChatLines:
    """One conversation a line. ``rewards`` has an entry for each assistant turn, if any."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._envs: dict[int, MoveEnv] = {}

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        if not episode.steps:
            return
        messages: list[dict[str, Any]] = []
        observation = episode.text
        llm, replies = tally.arm.agent.llm, episode.steps[0].replies
        if replies and replies[0].purpose == "answer":  # An exam has no system prompt.
            observation += f"\n\n{llm.instructions}" if llm else ""
        else:
            system = episode.steps[0].system or self._default_system(number, tally, episode)
            messages.append({"role": "system", "content": system})
        turns, rewards = _turns(episode, observation)
        line = _key(tally, episode) | twin_facts(episode) | {"messages": messages + turns}
        line["rewards"] = None if episode.total_reward is None else rewards
        line |= {"return": episode.total_reward, "success": episode.success}
        if offered := [step.tools for step in episode.steps if step.tools]:
            line["tools"] = offered[-1]
        if episode.overflow:
            line["overflow"] = episode.overflow
        self._file.write(json.dumps(line) + "\n")

    def _default_system(self, number: int, tally: Tally, episode: Episode) -> str:
        """Return the prompt that a model would have had in a scripted agent's place."""
        # Reading a run must not import a module, or open a file, that the run names.
        env_id = tally.arm.env.rpartition(":")[2]
        if env_id not in registered():
            return system_prompt(PROMPTS["default"], ())
        if number not in self._envs:
            options = {k: v for k, v in tally.arm.env_options.items() if k in _SHAPE_TOOLS}
            self._envs[number] = core_of(make_env(env_id, options))
        env = self._envs[number]
        if episode.task < len(env.tasks):
            env.reset(options={"task": env.tasks[episode.task]})
        return system_prompt(PROMPTS["default"], env.tools, env.briefing != "plain")


def _turns(episode: Episode, observation: str) -> tuple[list[dict[str, Any]], list[float]]:
    """Return an episode's turns, and for each of the assistant's the reward of its steps."""
    turns: list[dict[str, Any]] = []
    rewards: list[float] = []
    unanswered: list[str] = []
    steps = episode.steps
    if episode.overflow:  # The steps that ended the job were not the model's.
        last = max((n for n, step in enumerate(steps) if step.replies), default=-1)
        reply = deciding_reply(steps[last].replies or ())
        steps = steps[: last + max(1, len(reply.calls or ()) if reply else 1)]
    sender: dict[str, Any] = {"role": "user"}
    for step in steps:
        turns.append(sender | {"content": observation})
        if not unanswered:
            reply = deciding_reply(step.replies or ())
            said = {"role": "assistant", "content": _said(step)}
            turns.append(as_turn(reply) if reply and reply.calls is not None else said)
            unanswered = [call["id"] for call in turns[-1].get("tool_calls", ())]
            rewards.append(0.0)
        rewards[-1] += step.reward or 0.0
        sender = {"role": "user"}
        if unanswered:
            sender = {"role": "tool", "tool_call_id": unanswered.pop(0)}
        observation = step.observation
    if rewards:
        rewards[-1] += sum(step.reward or 0.0 for step in episode.steps[len(steps) :])
    return turns, rewards


def _said(step: StepRecord) -> str:
    if step.replies and step.replies[-1].purpose != "framework":
        return (deciding_reply(step.replies) or step.replies[-1]).content
    confidence = step.confidence and float(confidence_text(step.confidence))
    decision = {"rationale": "", "call": {step.tool: step.args}, "confidence": confidence}
    return json.dumps(decision, ensure_ascii=False)
