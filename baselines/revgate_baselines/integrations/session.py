"""An env as a set of tools, for a program that runs the agent's loop itself."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from revgate_agents.frameworks.offers import with_confidence
from revgate_baselines.runs.building import behind, make_env
from revgate_baselines.runs.plan.arms import GateChoice, parse_gate
from revgate_baselines.runs.play.loop import reset_arguments
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.recorder import Recorder
from revgate_envs import Move, ToolSpec
from revgate_envs.base import BaseEnv
from revgate_envs.core import core_of
from revgate_envs.moves import Refusal
from revgate_envs.registration import resolve_env

T = TypeVar("T")

OVER = "The job is over, so nothing more can be done."

_END_TURN = "end_turn"
_WAYS_TO_STOP = ("finish", "give_up", _END_TURN)


class ToolSession:
    """Plays and records one episode at a time, as tool calls arrive.

    Every integration goes through this class, so the same calls earn the same reward in each.

    Args:
        env: An id or its short form.
        gate: "off", "shell", a threshold, a ``Gate`` or a gate file.
        env_options: Keywords for the env.
        confidence: Whether the tools ask for a confidence.
    """

    def __init__(
        self,
        env: str,
        gate: GateChoice = "off",
        env_options: Mapping[str, Any] | None = None,
        confidence: bool = True,
    ) -> None:
        name, chosen = parse_gate(gate)
        made = make_env(resolve_env(env), env_options or {})
        self.env = Recorder(behind(made, name, chosen))
        self._core, self._confidence = core_of(made), confidence
        self.over = True

    @property
    def tools(self) -> list[ToolSpec]:
        """The env's tools, each with ``confidence`` as one more argument if that is asked for."""
        if not self._confidence:
            return list(self._core.tools)
        return [
            replace(tool, parameters=with_confidence(tool.name, tool.parameters))
            for tool in self._core.tools
        ]

    @property
    def tools_are_fixed(self) -> bool:
        """Whether every task and turn has the same tools."""
        return type(self._core).tools is BaseEnv.tools

    def start(self, task: int, seed: int = 0, *, arm: int = 0, trial: int = 0) -> str:
        """Begin the task that ``revgate eval --seed SEED`` gives this number, and return its text.

        ``arm`` and ``trial`` say where in a run the record belongs.
        """
        names = self._core.tasks
        self.env.key, self.over = Key(arm, task, trial), False
        number = task % len(names) if names else task
        return self.env.reset(**reset_arguments(self.env, number, seed))[0]

    def call(self, tool: str, arguments: object) -> str:
        """Make a call, whose confidence is among its arguments, and return the result's text."""
        if not isinstance(arguments, Mapping):
            return self.step(Refusal(Move(tool), "Error: the arguments must be an object."))
        rest = {name: value for name, value in arguments.items() if name != "confidence"}
        return self.step(Move(tool, rest, arguments.get("confidence")))

    def step(self, move: Move | Refusal) -> str:
        """Take a step, unless the episode is over, and return the text for the agent."""
        if self.over:
            return OVER
        text, _, terminated, truncated, _ = self.env.step(move)
        self.over = terminated or truncated
        return str(text)

    def end_turn(self) -> str | None:
        """Take a reply without a call. Return the user's next message, if the env has one."""
        if any(tool.name == _END_TURN for tool in self._core.tools):
            text = self.step(Move(_END_TURN))
            return None if self.over else text
        self.stop()
        return None

    def stop(self) -> Episode:
        """Return the record. An agent that stopped calling tools is taken to have finished.

        So it pays for what it left broken, and gains nothing by falling silent.
        """
        while not self.over:
            names = {tool.name for tool in self._core.tools}
            self.step(Move(next((name for name in _WAYS_TO_STOP if name in names), "finish")))
        return self.env.episode

    def abandon(self) -> Episode:
        """Return the record of an episode that its agent has left, as a truncated one.

        It is scored as by ``stop``, but holds only the agent's own steps. As at the step limit,
        the last of them carries the verdict's amounts.
        """
        made = len(self.env.episode.steps)
        episode = self.stop()
        episode.steps, added = episode.steps[:made], episode.steps[made:]
        for step in added if made else ():
            last = episode.steps[-1]
            last.reward += step.reward
            last.counts = dict(Counter(last.counts) + Counter(step.counts))
        episode.truncated |= bool(added)
        return episode

    def close(self) -> None:
        self.env.close()


class SessionThread:
    """Does a session's work in order on a thread of its own, so that it blocks no event loop."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "revgate-session")

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return a function's result. If the caller is cancelled, the work is still completed."""
        return await asyncio.shield(
            asyncio.wrap_future(self._executor.submit(function, *arguments))
        )

    def end_with(self, function: Callable[[], T]) -> Future[T]:
        """Queue the last piece of work, after which the thread ends."""
        last = self._executor.submit(function)
        self._executor.shutdown(wait=False)
        return last


def as_function(tool: ToolSpec) -> dict[str, Any]:
    """Return a tool in the form that chat templates and OpenAI's API take."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def outcomes(episode: Episode) -> dict[str, float]:
    """Return an episode's return, success and metrics, for another program's log."""
    return {"return": episode.total_reward, "success": float(episode.success), **episode.metrics}
