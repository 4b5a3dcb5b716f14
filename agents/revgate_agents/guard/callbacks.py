"""Calling a user's functions, plain or async, from a guard's plain code.

An async caller hands the guard's work to a thread with `in_thread`. An async function that the
guard then calls, such as a check, runs back on the caller's event loop.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

_MOST_THREADS = 4096
_wait_on_loop: ContextVar[Callable[[Coroutine[Any, Any, Any]], Any]] = ContextVar("wait_on_loop")


def call(function: Callable[..., Any], /, *positional: Any, **keywords: Any) -> Any:
    """Call a function, and wait for its result if it is async."""
    result = function(*positional, **keywords)
    if not inspect.iscoroutine(result):
        return result
    import asyncio  # It is slow to import, and most plain programs never get here.

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return _wait_on_loop.get(asyncio.run)(result)
    result.close()
    raise RuntimeError("a sync tool cannot wait for an async function inside an event loop")


async def in_thread(function: Callable[..., T], /, *arguments: Any) -> T:
    """Run plain code without stalling the event loop. Cancelling this cancels its callbacks."""
    import asyncio

    loop, callbacks = asyncio.get_running_loop(), []

    def wait_on_loop(callback: Coroutine[Any, Any, Any]) -> Any:
        callbacks.append(future := asyncio.run_coroutine_threadsafe(callback, loop))
        if working.cancelled():
            future.cancel()
        return future.result()

    def work() -> T:
        _wait_on_loop.set(wait_on_loop)
        try:
            return function(*arguments)
        except StopIteration as stop:  # Neither a future nor a coroutine can raise it.
            raise RuntimeError("the tool raised StopIteration") from stop

    working: asyncio.Future[T] = loop.create_future()  # The thread may start before the next line.
    working = loop.run_in_executor(_threads(), copy_context().run, work)
    try:
        return await working
    finally:
        for future in callbacks:
            future.cancel()


@cache
def _threads() -> Executor:
    """Return our own large pool. Calls that wait hours for a person would use up the loop's."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS, "revgate")
