"""An agent that runs its own loop, as an actor that an env can step."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import gymnasium as gym

from revgate_agents.frameworks.model_calls import ReplyWatch, is_refusal, raise_if_provider_failed
from revgate_agents.frameworks.model_calls import server as server
from revgate_agents.frameworks.offers import with_confidence
from revgate_agents.llm.chat import REFUSED
from revgate_agents.llm.prompts import PROMPTS
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal

INSTRUCTIONS = PROMPTS["default"]

_END_TURN = "end_turn"
_WAYS_TO_STOP = (_END_TURN, "finish", "give_up")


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

    A final answer ends the turn or the job. A refusal, a reply that was cut off, and one that
    makes the framework raise are invalid steps, and end the job as they would in real use.

    Args:
        turn: Runs the framework's loop.
        mistakes: What the framework raises for a reply that it cannot use.
        refusals: What it raises when the model refuses.
        failures: What it raises when a provider fails, beside the errors of the provider's SDK.
    """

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
        self._replies = ReplyWatch()
        self._failed = False

    async def _abandon(self) -> None:
        """Stop the framework wherever an episode's end has left it."""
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
        return self._stop() if self._failed else self._runner.run(self._next(observation))

    def _stop(self) -> Move:
        names = {tool.name for tool in self._env.tools}
        return Move(next(name for name in _WAYS_TO_STOP if name in names))

    def _offer(self) -> list[EnvTool]:
        def caller(name: str) -> Callable[[Any], Awaitable[str]]:
            async def call(args: Any) -> str:
                move: Move | Refusal = Refusal(Move(name), "Error: the arguments are no object.")
                if isinstance(args, Mapping):
                    rest = {key: value for key, value in args.items() if key != "confidence"}
                    move = Move(name, rest, args.get("confidence"))
                    if self._replies.problem and self._replies.has_calls:
                        move = Refusal(move, self._replies.problem)  # It may be only a draft.
                result: asyncio.Future[str] = asyncio.get_running_loop().create_future()
                self._calls.put_nowait((move, result))
                return await result

            return call

        shows_effects = getattr(self._env, "briefing", "full") != "plain"
        return [
            EnvTool(
                tool.name,
                f"{tool.description} [{tool.effect}]" if shows_effects else tool.description,
                with_confidence(tool.name, tool.parameters),
                caller(tool.name),
            )
            for tool in self._env.tools
            if tool.name != _END_TURN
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
            return move
        call.cancel()
        task, self._task = self._task, None
        try:
            self._history = task.result()
            problem = self._replies.problem
        except Exception as error:
            problem = self._blame(error)
        self._failed = problem is not None
        return self._stop() if problem is None else Refusal(Move(""), problem)

    def _blame(self, error: Exception) -> str:
        """Return what the model did wrong, or raise an error that is not the model's."""
        if isinstance(error, self._refusals) or is_refusal(error):
            return REFUSED
        if self._replies.problem:
            return self._replies.problem
        raise_if_provider_failed(error, self._failures)
        if not isinstance(error, self._mistakes):
            raise error
        return f"Error: the framework stopped with {type(error).__name__}."
