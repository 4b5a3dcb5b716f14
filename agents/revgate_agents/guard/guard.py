"""``Guard``: a gate, a checkpoint, further checks and a way to ask a person."""

from __future__ import annotations

import functools
import inspect
import os
import secrets
from collections.abc import Callable, Coroutine, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol, TypeVar, overload

from revgate_agents.gate import Gate
from revgate_agents.guard import driving
from revgate_agents.guard.approvals import Approvals
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.audit_entry import RESTORE
from revgate_agents.guard.declaration import Call, Check, Declaration
from revgate_agents.guard.memory import Memory
from revgate_agents.guard.outcome import HeldCall, Outcome, Status
from revgate_agents.guard.procedure import Handling, Parts
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs.moves import Effect, quote
from revgate_envs.settings import amount

R = TypeVar("R")
PathLike = str | os.PathLike[str]


class Decorator(Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[..., Coroutine[Any, Any, R]], /
    ) -> Callable[..., Coroutine[Any, Any, Outcome[R]]]: ...
    @overload
    def __call__(self, function: Callable[..., R], /) -> Callable[..., Outcome[R]]: ...


class Guard:
    """Let each call's confidence decide what a real tool may do, as ``Gated`` does for an env.

    Args:
        gate: A ``Gate``, or its file.
        checkpoint: Takes a snapshot before each move in the low band.
        checks: Functions of a target, cheapest first. Doubt is routed to the next new one, and
            what it returns goes to the model.
        ask: Asks a person about a ``HeldCall``, last of all. Only True lets it run.
        log: The audit log's file.
        approvals: A file for held calls, so that they can be approved after a restart.
        expires: For how many seconds an approval lasts, and a hold is remembered.
        shadow: Hold nothing, and only log what the gate would have done.

    >>> guard = Guard(Gate(high=0.9, low=0.7))
    >>> @guard.tool("irreversible", target="address")
    ... def send(address: str) -> str:
    ...     return "sent"
    >>> str(send("ops", confidence=0.5).status), send("billing", confidence=0.95).value
    ('held', 'sent')
    """

    def __init__(
        self,
        gate: Gate | PathLike | None = None,
        *,
        checkpoint: Checkpoint | None = None,
        checks: Sequence[Check] = (),
        ask: Callable[[HeldCall], Any] | None = None,
        log: PathLike | None = None,
        approvals: PathLike | None = None,
        expires: float = 3600.0,
        shadow: bool = False,
    ) -> None:
        if not isinstance(gate, Gate | str | os.PathLike | None):
            raise TypeError(f"gate must be a Gate, such as Gate(high=0.9), or a file, not {gate!r}")
        if not isinstance(checkpoint, Checkpoint | None):
            raise TypeError("a checkpoint needs the methods snapshot, restore and fingerprint")
        if not all(map(callable, [*checks, *([] if ask is None else [ask])])):
            raise TypeError("each of checks, and ask, must be a function")
        if shadow and log is None:
            raise ValueError("shadow mode only logs, so it needs a log")
        root = getattr(checkpoint, "root", None)
        for path in filter(None, (log, approvals)):
            if root and Path(path).resolve().is_relative_to(root):
                raise ValueError(f"{path} is inside {root}, where a restore would rewind it")
        self.gate = gate if isinstance(gate, Gate) else Gate() if gate is None else Gate.load(gate)
        self.log = None if log is None else AuditLog(log)
        self.tools: dict[str, Declaration] = {}
        self._expires = amount("expires", expires)
        self._parts = Parts(checkpoint, ask, Approvals(approvals), self.log, shadow)
        self._new_memory = functools.partial(
            Memory, self.gate, tuple(checks), ask is not None, checkpoint is not None, self._expires
        )
        self._memory = ContextVar("episode", default=self._new_memory())  # noqa: B039

    def tool(
        self,
        effect: Effect | str | Callable[..., Any] = Effect.IRREVERSIBLE,
        *,
        target: Hashable | Callable[..., Any] = None,
        stakes: float | Callable[..., float | None] | None = None,
        stand_in: Callable[..., Any] | None = None,
        checks: Sequence[Check] = (),
        redact: Sequence[str] = (),
        price: float = 1.0,
        name: str | None = None,
    ) -> Decorator:
        """Declare a function. It then takes ``confidence=`` too, and returns an ``Outcome``.

        Args:
            effect: "read", "reversible" or "irreversible".
            target: What the call is about. The name of a parameter stands for its value.
            stakes: What a wrong call would cost. This, the effect and the target can each be a
                function, which takes any of the call's arguments by name.
            stand_in: The reversible counterpart. It takes the same arguments.
            checks: This tool's own, which come before the guard's.
            redact: Arguments that the log and a person are not shown.
            price: What a call adds to the recovery cost while its target is broken.
            name: By default the function's.
        """

        def decorate(function: Any = None, /, *more: Any, **keywords: Any) -> Any:
            if more or keywords or not callable(function):
                raise TypeError("guard.tool needs parentheses, as in @guard.tool()")
            tool = Declaration(
                function,
                effect=effect,
                target=target,
                stakes=stakes,
                stand_in=stand_in,
                checks=checks,
                redact=redact,
                price=price,
                name=name,
            )
            if tool.name in self.tools:
                raise ValueError(f"this guard has a tool named {tool.name} already: pass name=")
            self.tools[tool.name] = tool
            return self._wrap(tool)

        return decorate

    def _wrap(self, tool: Declaration) -> Callable[..., Any]:
        def guarded(*positional: Any, confidence: Any = None, **keywords: Any) -> Any:
            call = Call(tool, positional, keywords, confidence)
            return driving.run(self.handling(call).procedure())

        async def guarded_async(*positional: Any, confidence: Any = None, **keywords: Any) -> Any:
            call = Call(tool, positional, keywords, confidence)
            return await driving.run_async(self.handling(call).procedure())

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
        vars(chosen).update(__signature__=signature, declaration=tool, guard=self)
        return chosen

    def handling(self, call: Call) -> Handling:
        """Return the steps of a call, for an adapter that drives them itself."""
        return Handling(self._parts, self._memory.get(), call)

    def _by_name(
        self, tool: Any, args: Any, confidence: Any, signals: Any
    ) -> driving.Procedure[Outcome[Any]]:
        try:
            if not isinstance(tool, str) or tool not in self.tools:
                raise TypeError(
                    f"there is no tool {quote(tool)}. The tools: {', '.join(self.tools)}"
                )
            keywords = dict(args or {})
            stated = keywords.pop("confidence", None)
            call = Call(
                self.tools[tool],
                (),
                keywords,
                stated if confidence is None else confidence,
                signals,
            )
        except (TypeError, ValueError) as error:
            return Outcome(Status.HELD, message=f"Error: {error}.", error=error)
        return (yield from self.handling(call).procedure())

    def call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        confidence: Any = None,
        *,
        signals: Mapping[str, float | None] | None = None,
    ) -> Outcome[Any]:
        """Make a call as a model names it. An unknown tool or wrong arguments get a message.

        The confidence may be among ``args``. ``signals`` are for a gate that judges another one.
        """
        return driving.run(self._by_name(tool, args, confidence, signals))

    async def acall(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        confidence: Any = None,
        *,
        signals: Mapping[str, float | None] | None = None,
    ) -> Outcome[Any]:
        """Do as ``call`` does, from async code."""
        return await driving.run_async(self._by_name(tool, args, confidence, signals))

    @contextmanager
    def episode(self, name: str | None = None, *, task: str | None = None) -> Iterator[str]:
        """Give one job its own holds and budget of questions, and its own name in the log.

        Jobs that repeat one task should say so, or a guarantee would count them as independent.
        """
        memory = self._new_memory()
        memory.episode = secrets.token_hex(8) if name is None else str(name)
        memory.task = None if task is None else str(task)
        token = self._memory.set(memory)
        try:
            yield memory.episode
        finally:
            self._memory.reset(token)

    def pending(self) -> list[HeldCall]:
        """Return the held calls that wait for a person."""
        return self._parts.approvals.pending()

    def approve(self, call: str, *, expires: float | None = None) -> None:
        """Let a held call run once, when it is next made with the very same arguments."""
        seconds = self._expires if expires is None else amount("expires", expires)
        self._parts.approvals.settle(call, seconds)

    def deny(self, call: str) -> None:
        """Close a held call, and take back any approval of it."""
        self._parts.approvals.settle(call, None)

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot, and return the name of a new one of what that replaced."""
        checkpoint = self._parts.checkpoint
        if checkpoint is None:
            raise ValueError("this guard has no checkpoint")
        tool = Declaration(
            lambda snapshot: checkpoint.restore(snapshot), name=RESTORE, effect="reversible"
        )
        call = Call(tool, (snapshot,), {}, None)
        return str(driving.run(self.handling(call).way_out()))

    def mark(self, call: str, harmful: bool, *, cost: float = 0.0, repair: float = 0.0) -> None:
        """Record whether a call was, or would have been, harmful, with its damage and repair."""
        if self.log is None:
            raise ValueError("this guard has no log to mark a call in")
        self.log.mark(call, harmful, cost=amount("cost", cost), repair=amount("repair", repair))
