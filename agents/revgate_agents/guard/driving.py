"""Running one procedure from sync and from async code.

A procedure is a generator. It yields each function that it wants called, and is sent the result.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from revgate_agents.guard.callbacks import in_thread

T = TypeVar("T")
E = TypeVar("E", bound=BaseException)


class Do(NamedTuple):
    """A function to call. A plain one gets a thread, so that it does not stall an event loop."""

    function: Callable[..., Any]
    positional: tuple[Any, ...] = ()
    keywords: Any = {}  # noqa: RUF012


Procedure = Generator[Do, Any, T]


class _Stopped(Exception):
    """Carries a ``StopIteration``, which can pass through neither a generator nor a future."""


def original(error: E) -> E:
    """Return what a function really raised, given what its procedure was thrown."""
    return error.args[0] if isinstance(error, _Stopped) else error


def _call(do: Do) -> Any:
    try:
        return do.function(*do.positional, **do.keywords)
    except StopIteration as stop:
        raise _Stopped(stop) from None


def _wait(result: Any) -> Any:
    import asyncio  # It is slow to import, and most sync programs never get here.

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(result)
    result.close()
    raise RuntimeError("a sync tool cannot wait for an async function inside an event loop")


def run(procedure: Procedure[T]) -> T:
    try:
        do = next(procedure)
        while True:
            try:
                result = _call(do)
                if inspect.iscoroutine(result):
                    result = _wait(result)
            except BaseException as error:
                do = procedure.throw(error)
            else:
                do = procedure.send(result)
    except StopIteration as end:
        value: T = end.value
        return value
    except _Stopped as stopped:
        stop = original(stopped)
    raise stop


async def run_async(procedure: Procedure[T]) -> T:
    """Python lets no coroutine raise ``StopIteration``, so here it causes a ``RuntimeError``."""
    try:
        do = next(procedure)
        while True:
            try:
                if inspect.iscoroutinefunction(do.function):
                    result = _call(do)
                else:
                    result = await in_thread(_call, do)
                if inspect.iscoroutine(result):
                    result = await result
            except BaseException as error:
                do = procedure.throw(error)
            else:
                do = procedure.send(result)
    except StopIteration as end:
        value: T = end.value
        return value
    except _Stopped as stopped:
        raise RuntimeError("the tool raised StopIteration") from original(stopped)
