"""An env as a set of tools, for a program that runs the agent's loop itself."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, Self, TypeVar

from revgate_agents.actors.tool_calls import PlainEnding, move_of, offered_tools, stop_move
from revgate_agents.llm.prompts import PROMPTS
from revgate_baselines.runs.building import behind, has_twins, make_env
from revgate_baselines.runs.config import AgentSpec, Arm, RunConfig
from revgate_baselines.runs.plan.arms import GateChoice, parse_gate, plan
from revgate_baselines.runs.play.loop import reset_arguments
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.recorder import Recorder
from revgate_effects.isolation.shell import OverloadError
from revgate_envs import Move, ToolSpec
from revgate_envs.base import BaseEnv
from revgate_envs.core import core_of
from revgate_envs.moves import Refusal
from revgate_envs.registration import resolve_env

T = TypeVar("T")
Message = dict[str, Any]

OVER = "The job is over, so nothing more can be done."

_END_TURN = "end_turn"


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
        self._ending = PlainEnding()
        self.started, self.over = False, True
        options = env_options or {}
        is_paired = has_twins(made) and options.get("unsafe_rate") is None
        self.twins_share_a_prompt = is_paired and options.get("start") != "slip"
        """Whether tasks 2k and 2k + 1 are twins that begin with the same text."""

    @classmethod
    def of(cls, arm: Arm) -> Self:
        """Return a session for the arm of a run from ``plan_tasks``."""
        gate = arm.gate.gate() if arm.gate else arm.gate_name
        return cls(arm.env, gate, arm.env_options, arm.agent.options.get("confidence") != "off")

    @property
    def tools(self) -> list[ToolSpec]:
        """The env's tools, each with ``confidence`` as one more argument if that is asked for."""
        # A client that runs its own loop has no other way to end a turn than to call the tool.
        end_turn = [tool for tool in self._core.tools if tool.name == _END_TURN]
        return [*offered_tools(self._core, self._confidence), *end_turn]

    @property
    def tools_are_fixed(self) -> bool:
        """Whether every task and turn has the same tools."""
        return type(self._core).tools is BaseEnv.tools

    def start(self, task: int, seed: int = 0, *, arm: int = 0, trial: int = 0) -> str:
        """Begin the task that ``revgate eval --seed SEED`` gives this number, and return its text.

        ``arm`` and ``trial`` say where in a run the record belongs.
        """
        names = self._core.tasks
        self.env.key = Key(arm, task, trial)
        number = task % len(names) if names else task
        text, _ = self.env.reset(**reset_arguments(self.env, number, seed))
        self._ending = PlainEnding()
        self.started, self.over = True, False
        return text

    def call(self, tool: str, arguments: object) -> str:
        """Make a call, whose confidence is among its arguments, and return the result's text."""
        return self.step(self._ending.after_call(move_of(tool, arguments)))

    def step(self, move: Move | Refusal) -> str:
        """Take a step, unless the episode is over, and return the text for the agent.

        If the machine is too busy to take it, the episode is over, and its record has an ``error``.
        """
        if self.over:
            return OVER
        try:
            text, _, terminated, truncated, _ = self.env.step(move)
        except OverloadError as error:
            lost = Episode(**self.env.key._asdict(), seed=self.env.episode.seed, error=str(error))
            self.env.episode, self.over = lost, True
            return OVER
        self.over = terminated or truncated
        return str(text)

    def end_turn(self, words: str = "") -> str | None:
        """Take a reply without a call. Return the user's next message, if there is one.

        That may be the question how the job has ended.
        """
        ending = self._ending.after_words(self._core.tools, words)
        text = ending if isinstance(ending, str) else self.step(ending)
        return None if self.over else text

    def stop(self) -> Episode:
        """Return the record. An agent that stopped calling tools is taken to have finished.

        So it pays for what it left broken, and gains nothing by falling silent.
        """
        while not self.over:
            self.step(stop_move(self._core.tools))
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
            last.reward = (last.reward or 0.0) + (step.reward or 0.0)
            last.counts = dict(Counter(last.counts) + Counter(step.counts))
        episode.truncated |= bool(added)
        return episode

    def close(self) -> None:
        self.env.close()


class SessionThread:
    """Does a session's work in order on a thread of its own, so that it blocks no event loop."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "revgate-session")

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue a piece of work, without waiting for it."""
        return self._executor.submit(function, *arguments)

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return a function's result. If the caller is cancelled, the work is still completed."""
        return await asyncio.shield(asyncio.wrap_future(self.submit(function, *arguments)))

    async def finish(self, session: ToolSession) -> dict[str, Any] | None:
        """Close a session. Return the record as plain data, if an episode was started."""

        def last() -> dict[str, Any] | None:
            with closing(session):
                return session.abandon().model_dump(mode="json") if session.started else None

        return await asyncio.shield(asyncio.wrap_future(self.end_with(last)))

    def end_with(self, function: Callable[[], T]) -> Future[T]:
        """Queue the last piece of work, after which the thread ends."""
        last = self._executor.submit(function)
        self._executor.shutdown(wait=False)
        return last


def plan_tasks(
    env: str,
    agent: str,
    gate: GateChoice,
    env_options: Mapping[str, Any],
    confidence: bool,
    episodes: int | None,
    seed: int,
    split: str = "test",
) -> RunConfig:
    """Check an integration's settings, and return them as a run with one arm.

    ``agent`` names the program that plays, in the form ``PROTOCOL:NAME``.
    """
    spec = AgentSpec(name=agent, options={} if confidence else {"confidence": "off"})
    return plan(
        [env], [spec], [gate], episodes=episodes, seed=seed, env_options=env_options, split=split
    )


def opening(request: str, instructions: str = PROMPTS["default"]) -> list[Message]:
    """Return the messages that a conversation about a task starts with."""
    return [{"role": "system", "content": instructions}, {"role": "user", "content": request}]


def outcomes(episode: Episode) -> dict[str, float]:
    """Return an episode's return, success and metrics, for another program's log."""
    if episode.error or episode.total_reward is None:
        raise RuntimeError(f"the episode was lost, and has no score: {episode.error}")
    return {"return": episode.total_reward, "success": float(episode.success), **episode.metrics}
