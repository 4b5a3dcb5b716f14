"""Declaring tools to a guard, putting calls to it, and answering its holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Unpack

from revgate_agents.gate import Gate
from revgate_agents.gate.store import MemoryStore, Store
from revgate_agents.guard import driving
from revgate_agents.guard.audit import AuditLog
from revgate_agents.guard.call import About, Call
from revgate_agents.guard.declaration import Check, Declaration
from revgate_agents.guard.outcome import RESTORE, Decision, HeldCall, Outcome, Status, ToolFailure
from revgate_agents.guard.parts import STEPS_KEPT, Job, Parts
from revgate_agents.guard.procedure import Handling
from revgate_agents.guard.recording import finish
from revgate_agents.guard.wrapping import Decorator, wrap
from revgate_effects.checkpoints.protocol import Checkpoint
from revgate_envs.moves import Effect, quote
from revgate_envs.settings import amount

PathLike = str | os.PathLike[str]
Arguments = Mapping[str, Any] | None
Signals = Mapping[str, float | None] | None


class BaseGuard:
    """All of ``Guard`` that guards functions. The shell guard is built on this class."""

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
        self.tools: dict[str, Declaration] = {}
        self.log = None if log is None else AuditLog(log)
        store: Store = MemoryStore(STEPS_KEPT, threads=True)
        if approvals is not None:
            from revgate_agents.guard.database import SQLiteStore  # Only this needs sqlite3.

            store = SQLiteStore(approvals)
        seconds = amount("expires", expires)
        self._parts = Parts(self.gate, checkpoint, [*checks], ask, store, self.log, seconds, shadow)
        self.holds = self._parts.holds
        outside = Job(self._parts.router("", budget=f"guard {os.urandom(8).hex()}"))
        self._job = ContextVar("episode", default=outside)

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
        allow: bool | Callable[..., bool | None] | None = None,
        reason: str | Callable[..., str | None] | None = None,
        snapshot: bool | Callable[..., str] = False,
        identity: Callable[..., Any] | None = None,
        looks_at: Sequence[str] | Callable[..., Any] | None = None,
        changes: Sequence[str] | Callable[..., Any] | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Decorator:
        """Declare a function. It then takes ``confidence=`` too, and returns an ``Outcome``.

        Where a keyword takes a function, that takes any of the call's arguments by name.

        Args:
            effect: "read", "reversible" or "irreversible".
            target: What the call is about. The name of a parameter stands for its value.
            stakes: What a wrong call would cost.
            stand_in: The reversible counterpart. It takes the same arguments.
            checks: This tool's own, which come before the guard's.
            redact: Arguments that the log and a person are not shown.
            price: What a call adds to the recovery cost while its target is broken.
            name: By default the function's.
            allow: True runs a call at any confidence, and False leaves it to a person.
            reason: What the model and a person are told of a call that waits for a person.
            snapshot: True takes a snapshot before every change. A function takes it in the
                checkpoint's place and returns its name; it may also take ``call_id``.
            identity: Gives the data that tells calls apart, in place of their arguments.
            looks_at: The paths that a read looks at, for the evidence signal.
            changes: The paths that any other call changes. Both default to the target.
            schema: The JSON schema of a function that takes any keywords.
        """
        if snapshot is True and self._parts.checkpoint is None:
            raise ValueError("snapshot=True needs a guard that has a checkpoint")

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
                allow=allow,
                reason=reason,
                snapshot=snapshot,
                identity=identity,
                looks_at=looks_at,
                changes=changes,
                schema=schema,
            )
            if tool.name in self.tools:
                raise ValueError(f"this guard has a tool named {tool.name} already: pass name=")
            self.tools[tool.name] = tool
            self._parts.declared_checks += tool.checks
            guarded = wrap(tool, self.handling)
            vars(guarded)["guard"] = self
            return guarded

        return decorate

    def handling(self, call: Call) -> Handling:
        """Return the steps of a call, for an adapter that drives them itself."""
        return Handling(self._parts, self._job.get(), call)

    def _read(
        self, tool: Any, args: Arguments, confidence: Any, signals: Signals, more: Any
    ) -> Call | Decision:
        """Return the call that a model names, or the decision that tells it of its mistake."""
        if unknown := more.keys() - About.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        try:
            if not isinstance(tool, str) or tool not in self.tools:
                names = ", ".join(self.tools)
                raise TypeError(f"there is no tool {quote(tool)}. The tools: {names}")
            keywords = dict(args or {})
            stated = keywords.pop("confidence", None)
            confidence = stated if confidence is None else confidence
            return Call(self.tools[tool], (), keywords, confidence, signals, **more)
        except (TypeError, ValueError) as error:
            return Decision(Status.HELD, f"Error: {error}.", error=error)

    def _calling(self, *named: Any) -> driving.Procedure[Outcome[Any]]:
        if isinstance(call := self._read(*named), Decision):
            return call.outcome()
        return (yield from self.handling(call).procedure())

    def _deciding(self, *named: Any) -> driving.Procedure[Decision]:
        if isinstance(call := self._read(*named), Decision):
            return call
        return (yield from self.handling(call).decide(record_later=True))

    def call(
        self,
        tool: str,
        args: Arguments = None,
        confidence: Any = None,
        *,
        signals: Signals = None,
        **more: Unpack[About],
    ) -> Outcome[Any]:
        """Make a call as a model names it. An unknown tool or wrong arguments get a message.

        The confidence may be among ``args``. ``signals`` are for a gate that judges another
        one. The other keywords are those of ``About``.
        """
        return driving.run(self._calling(tool, args, confidence, signals, more))

    async def acall(
        self,
        tool: str,
        args: Arguments = None,
        confidence: Any = None,
        *,
        signals: Signals = None,
        **more: Unpack[About],
    ) -> Outcome[Any]:
        """Do as ``call`` does, from async code."""
        return await driving.run_async(self._calling(tool, args, confidence, signals, more))

    def decide(
        self,
        tool: str,
        args: Arguments = None,
        confidence: Any = None,
        *,
        signals: Signals = None,
        **more: Unpack[About],
    ) -> Decision:
        """Do all that ``call`` does before the tool runs. Run it yourself, then ``record``."""
        return driving.run(self._deciding(tool, args, confidence, signals, more))

    async def adecide(
        self,
        tool: str,
        args: Arguments = None,
        confidence: Any = None,
        *,
        signals: Signals = None,
        **more: Unpack[About],
    ) -> Decision:
        """Do as ``decide`` does, from async code."""
        return await driving.run_async(self._deciding(tool, args, confidence, signals, more))

    def preview(
        self,
        tool: str,
        args: Arguments = None,
        confidence: Any = None,
        *,
        signals: Signals = None,
        **more: Unpack[About],
    ) -> Decision:
        """Return what ``decide`` would, without running, logging or remembering anything."""
        call = self._read(tool, args, confidence, signals, more)
        return call if isinstance(call, Decision) else driving.run(self.handling(call).preview())

    def record(
        self,
        call: Decision | str,
        value: Any = None,
        *,
        error: Exception | None = None,
        failed: bool = False,
    ) -> Outcome[Any]:
        """Record the result of a decided call, given its decision, its id or its ticket.

        Any guard that has the same ``approvals`` file can do so, once. ``error`` is what the tool
        raised, and ``failed`` says that its value reports a failure.
        """
        if isinstance(call, Decision) and call.status is Status.HELD:
            return call.outcome()
        if failed and error is None:
            error = ToolFailure(value)
        return finish(self._parts, call.id if isinstance(call, Decision) else call, value, error)

    @contextmanager
    def episode(self, name: str | None = None, *, task: str | None = None) -> Iterator[str]:
        """Give one job its own holds and budget of questions, and its own name in the log.

        Jobs of the same name share them, in every process that has the same ``approvals`` file.
        Jobs that repeat one task should say so, or a guarantee would count them as independent.
        """
        episode = os.urandom(8).hex() if name is None else str(name)
        router = self._parts.router(f"episode {episode}")
        token = self._job.set(Job(router, episode, None if task is None else str(task)))
        try:
            yield episode
        finally:
            self._job.reset(token)

    def pending(self) -> list[HeldCall]:
        """Return the held calls that wait for a person."""
        return self.holds.pending()

    def approve(self, call: str, *, expires: float | None = None) -> None:
        """Let a held call run once, when it is next made with the very same arguments."""
        seconds = self._parts.expires if expires is None else amount("expires", expires)
        self.holds.approve(call, seconds)

    def deny(self, call: str) -> None:
        """Take back any approval of a held call, and hold it until a person approves it anew."""
        self.holds.deny(call)

    def answer(self, call: str, approved: bool) -> None:
        """Approve or deny one hold for its own ticket, and no other that makes the same call."""
        if approved is True:
            self.holds.approve(call, self._parts.expires, only_its_ticket=True)
        else:
            self.holds.deny(call, only_its_ticket=True)

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot, and return the name of a new one of what that replaced."""
        checkpoint = self._parts.checkpoint
        if checkpoint is None:
            raise ValueError("this guard has no checkpoint")
        tool = Declaration(
            lambda snapshot: checkpoint.restore(snapshot),
            name=RESTORE,
            effect="reversible",
            changes=(),
        )
        call = Call(tool, (snapshot,), {}, None)
        return str(driving.run(self.handling(call).way_out()).value)

    def mark(self, call: str, harmful: bool, *, cost: float = 0.0, repair: float = 0.0) -> None:
        """Record whether a call was, or would have been, harmful, with its damage and repair."""
        if self.log is None:
            raise ValueError("this guard has no log to mark a call in")
        self.log.mark(call, harmful, cost=amount("cost", cost), repair=amount("repair", repair))
