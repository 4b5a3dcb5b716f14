"""Lets an env step a framework's agent, although the framework wants to run its own loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import gymnasium as gym

from revgate_agents.actors.tool_calls import PlainEnding, move_of, offered_tools, stop_move
from revgate_agents.frameworks.model_calls import is_refusal, raise_if_provider_failed
from revgate_agents.frameworks.reply_watch import ReplyWatch
from revgate_agents.llm.chat import REFUSED, CallLog, ContextOverflowError
from revgate_agents.llm.prompts import PROMPTS
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal

INSTRUCTIONS = PROMPTS["default"]


class EnvTool(NamedTuple):
    """One of an env's tools. ``call`` takes the model's arguments, and returns the env's text."""

    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[Any], Awaitable[str]]


Turn = Callable[[Sequence[EnvTool], str, Any], Awaitable[Any]]
"""Runs the framework on a user's message and the history, and returns the new history."""

Errors = tuple[type[Exception], ...]


class FrameworkActor:
    """Runs a framework's loop until it calls a tool, and leaves it waiting there for the result.

    A final answer finishes the job, or in BFCL ends the turn. On Workspace-v0 the model is asked
    once for its outcome, and its last words become the message of ``finish``. A refusal, a reply
    that was cut off, and one that makes the framework raise are invalid steps, and end the job as
    they would in real use. So does an overflowing context. A provider's failure loses the episode
    once the client's own retries are spent, and spent credit, a bad key or an unknown model stops
    the run.

    Args:
        turn: Runs the framework's loop.
        mistakes: What the framework raises for a reply that it cannot use.
        refusals: What it raises when the model refuses.
        failures: What it raises when a provider fails, beside the errors of the provider's SDK.

    Attributes:
        call_log: Where the framework's model calls are reported. A run sets it.
        overflow: The server's error message, once the episode has outgrown the model's context.
    """

    call_log: CallLog | None = None

    def __init__(
        self, turn: Turn, mistakes: Errors, refusals: Errors = (), failures: Errors = ()
    ) -> None:
        self._turn, self._mistakes = turn, mistakes
        self._refusals, self._failures = refusals, failures
        # One loop for all episodes, since an HTTP client's connections belong to their loop.
        self._runner = asyncio.Runner()
        self._task: asyncio.Future[Any] | None = None
        self._clean_up: Callable[[], Coroutine[Any, Any, None]] | None = None

    def closing(self, clean_up: Callable[[], Coroutine[Any, Any, None]]) -> Self:
        """Have ``close`` run an async function first, such as a client's own."""
        self._clean_up = clean_up
        return self

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._runner.run(self._abandon())
        self._env = core_of(env)
        self._calls: asyncio.Queue[tuple[Move | Refusal, asyncio.Future[str]]] = asyncio.Queue()
        self._waiting: asyncio.Future[str] | None = None
        self._history: Any = None
        self._replies = ReplyWatch(self.call_log)
        self.overflow: str | None = None
        self._failed = False
        self._ending = PlainEnding()

    async def _abandon(self) -> None:
        """Cancel the framework's loop, which may still be waiting when an episode ends."""
        task, self._task = self._task, None
        if task is not None:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._abandon())
            if self._clean_up:
                self._runner.run(self._clean_up())

    def act(self, observation: str) -> Move | Refusal:
        if self._failed:
            return stop_move(self._env.tools)
        move = self._runner.run(self._next(observation))
        self._replies.check_limits()
        return move

    def _offer(self) -> list[EnvTool]:
        def caller(name: str) -> Callable[[Any], Awaitable[str]]:
            async def call(args: Any) -> str:
                move = move_of(name, args)
                if isinstance(move, Move) and self._replies.problem and self._replies.has_calls:
                    move = Refusal(move, self._replies.problem)  # Its reply may have been cut off.
                result: asyncio.Future[str] = asyncio.get_running_loop().create_future()
                self._calls.put_nowait((move, result))
                return await result

            return call

        return [
            EnvTool(tool.name, tool.description, tool.parameters, caller(tool.name))
            for tool in offered_tools(self._env)
        ]

    async def _run_turn(self, observation: str) -> Any:
        self._replies.start()
        return await self._turn(self._offer(), observation, self._history)

    async def _next(self, observation: str) -> Move | Refusal:
        if self._task is None:
            self._task = asyncio.ensure_future(self._run_turn(observation))
        elif self._waiting is not None:
            with suppress(asyncio.InvalidStateError):  # The framework may have given it up.
                self._waiting.set_result(observation)
        call = asyncio.ensure_future(self._calls.get())
        await asyncio.wait([call, self._task], return_when=asyncio.FIRST_COMPLETED)
        if call.done():
            move, self._waiting = call.result()
            return self._ending.after_call(move)
        call.cancel()
        task, self._task = self._task, None
        try:
            self._history = task.result()
            problem = self._replies.problem
        except Exception as error:
            try:
                problem = self._blame(error)
            except ContextOverflowError as overflow:
                problem, self.overflow = None, str(overflow)
        self._failed = bool(problem or self.overflow)
        if self._failed:
            return Refusal(Move(""), problem) if problem else stop_move(self._env.tools)
        ending = self._ending.after_words(self._env.tools, self._replies.words)
        return await self._next(ending) if isinstance(ending, str) else ending

    def _blame(self, error: Exception) -> str:
        """Return what the model did wrong, or raise an error that is not the model's."""
        if self._replies.stopped_by:
            raise self._replies.stopped_by from None
        if isinstance(error, self._refusals) or is_refusal(error):
            return REFUSED
        if self._replies.problem:
            return self._replies.problem
        raise_if_provider_failed(error, self._failures)
        if not isinstance(error, self._mistakes):
            raise error
        return f"Error: the framework stopped with {type(error).__name__}."
