"""The function that takes a declared function's place in the user's program."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar, overload

from revgate_agents.guard.call import Call
from revgate_agents.guard.deciding import Handling
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.outcome import Outcome

R = TypeVar("R")


class Decorator(Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[..., Coroutine[Any, Any, R]], /
    ) -> Callable[..., Coroutine[Any, Any, Outcome[R]]]: ...
    @overload
    def __call__(self, function: Callable[..., R], /) -> Callable[..., Outcome[R]]: ...


def wrap(tool: Declaration, handling: Callable[[Call], Handling]) -> Callable[..., Any]:
    """Return a function like the tool's, which takes a confidence and returns an ``Outcome``."""

    def guarded(*positional: Any, confidence: Any = None, **keywords: Any) -> Any:
        return handling(Call(tool, positional, keywords, confidence)).run()

    async def guarded_async(*positional: Any, confidence: Any = None, **keywords: Any) -> Any:
        return await handling(Call(tool, positional, keywords, confidence)).arun()

    chosen: Callable[..., Any] = guarded_async if tool.is_async else guarded
    functools.update_wrapper(chosen, tool.function)
    # Left in place, this would let a framework that unwraps functions go around the guard.
    del vars(chosen)["__wrapped__"]
    extra = inspect.Parameter(
        "confidence", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=float | None
    )
    parameters = sorted([*tool.signature.parameters.values(), extra], key=lambda p: p.kind)
    chosen.__annotations__ = chosen.__annotations__ | {
        "confidence": float | None,
        "return": Outcome,
    }
    signature = inspect.Signature(parameters, return_annotation=Outcome)
    vars(chosen).update(__signature__=signature, declaration=tool)
    return chosen
