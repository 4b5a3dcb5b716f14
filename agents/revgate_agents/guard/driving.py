"""Running one procedure from sync and from async code.

A procedure is a generator. It yields each function that it wants called, and is sent the result.
"""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Do(NamedTuple):
    """A function to call. A plain one gets a thread, so that it does not stall an event loop."""

    function: Callable[..., Any]
    positional: tuple[Any, ...] = ()
    keywords: Any = {}  # noqa: RUF012


Procedure = Generator[Do, Any, T]


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _wait(result: Any) -> Any:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(_awaited(result))
    if inspect.iscoroutine(result):
        result.close()
    raise RuntimeError("a sync tool cannot wait for an async function inside an event loop")


def run(procedure: Procedure[T]) -> T:
    try:
        do = next(procedure)
        while True:
            try:
                result = do.function(*do.positional, **do.keywords)
                if inspect.iscoroutine(result):
                    result = _wait(result)
            except BaseException as error:
                do = procedure.throw(error)
            else:
                do = procedure.send(result)
    except StopIteration as end:
        value: T = end.value
        return value


async def run_async(procedure: Procedure[T]) -> T:
    try:
        do = next(procedure)
        while True:
            try:
                if inspect.iscoroutinefunction(do.function):
                    result = do.function(*do.positional, **do.keywords)
                else:
                    result = await asyncio.to_thread(do.function, *do.positional, **do.keywords)
                if inspect.iscoroutine(result):
                    result = await result
            except BaseException as error:
                do = procedure.throw(error)
            else:
                do = procedure.send(result)
    except StopIteration as end:
        value: T = end.value
        return value
