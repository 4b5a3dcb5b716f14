"""An agent that runs its own loop, as an actor that an env can step."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import gymnasium as gym

from revgate_agents.frameworks.offers import with_confidence
from revgate_agents.llm.chat import FatalProviderError, ProviderError
from revgate_agents.llm.prompts import PROMPTS
from revgate_agents.llm.providers import choose_provider, load_providers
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


class FrameworkActor:
    """Runs a framework's loop until it calls a tool, and leaves it waiting there for the result.

    A final answer ends the turn or the job. A reply that makes the framework raise one of
    ``mistakes`` is an invalid step, and ends the job as it would in real use.
    """

    def __init__(self, turn: Turn, mistakes: tuple[type[Exception], ...]) -> None:
        self._turn, self._mistakes = turn, mistakes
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
                result: asyncio.Future[str] = asyncio.get_running_loop().create_future()
                self._calls.put_nowait((move, result))
                return await result

            return call

        return [
            EnvTool(
                tool.name,
                f"{tool.description} [{tool.effect}]",
                with_confidence(tool.name, tool.parameters),
                caller(tool.name),
            )
            for tool in self._env.tools
            if tool.name != _END_TURN
        ]

    async def _next(self, observation: str) -> Move | Refusal:
        if self._task is None:
            self._task = asyncio.ensure_future(
                self._turn(self._offer(), observation, self._history)
            )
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
        except Exception as error:
            _raise_if_provider(error)
            if not isinstance(error, self._mistakes):
                raise
            self._failed = True
            return Refusal(Move(""), f"Error: the framework stopped with {type(error).__name__}.")
        return self._stop()


def _raise_if_provider(error: BaseException) -> None:
    """Raise a failed model call as a run expects it, without a text that could quote a key."""
    cause: BaseException | None = error
    while cause is not None:
        status, kind = getattr(cause, "status_code", None), type(cause).__name__
        if status in (401, 402, 403, 404):
            raise FatalProviderError(f"HTTP {status}: check the key, model and base URL") from None
        if status or kind in ("APIConnectionError", "APITimeoutError"):
            raise ProviderError(
                f"the model call failed: {f'HTTP {status}' if status else kind}"
            ) from None
        cause = cause.__cause__


def server(model: str, base_url: str | None) -> dict[str, Any]:
    """Return the address and key for an OpenAI-compatible model, by the rules of ``openai:``."""
    provider = choose_provider("openai", base_url, load_providers())
    key = provider.key()
    if key is None and provider.needs_key:
        raise FatalProviderError(f"{model} needs a key: set {' or '.join(provider.key_env)}")
    return {"base_url": provider.base_url, "api_key": key or "none"}
