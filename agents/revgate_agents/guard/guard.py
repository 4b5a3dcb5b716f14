"""``Guard``: declaring tools, and putting calls to them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from types import MethodType
from typing import Any, Unpack

from revgate_agents.guard import callbacks
from revgate_agents.guard.call import About, Call
from revgate_agents.guard.deciding import Handling
from revgate_agents.guard.declaration import Check, Declaration
from revgate_agents.guard.outcome import Decision, Outcome, Status, ToolFailure
from revgate_agents.guard.oversight import Oversight, PathLike
from revgate_agents.guard.recording import finish, logged_restore
from revgate_agents.guard.wrapping import Decorator, wrap
from revgate_envs.moves import Effect, quote

Arguments = Mapping[str, Any] | None


class _OfClassOrInstance:
    """A method that gets the instance if it is called on one, and otherwise the class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __get__(self, instance: object, owner: type) -> Callable[..., Callable[..., Outcome[Any]]]:
        return MethodType(self._function, owner if instance is None else instance)


class Guard(Oversight):
    """Let each call's confidence decide what a real tool may do, as ``Gated`` does for an env.

    Args:
        gate: A ``Gate``, or its file.
        checkpoint: Takes a snapshot before each move in the low band.
        checks: Functions of a target, cheapest first. Doubt is routed to the next new one, and
            what it returns goes to the model.
        ask: Asks a person about a ``HeldCall``, last of all. Only True lets it run.
        log: The audit log's file.
        approvals: A SQLite file for holds and a person's answers, which processes then share.
        expires: For how many seconds an approval lasts, and a hold is remembered.
        shadow: Hold nothing, and only log what the gate would have done.

    >>> from revgate_agents import Gate
    >>> guard = Guard(Gate(high=0.9, low=0.7))
    >>> @guard.tool("irreversible", target="address")
    ... def send(address: str) -> str:
    ...     return "sent"
    >>> str(send("ops", confidence=0.5).status), send("billing", confidence=0.95).value
    ('held', 'sent')
    """

    @cached_property
    def tools(self) -> dict[str, Declaration]:
        return {}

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
        if snapshot is True and self.checkpoint is None:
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
            return self.add(tool)

        return decorate

    def add(self, tool: Declaration) -> Callable[..., Any]:
        """Take in a declared tool, and return the function that makes guarded calls to it."""
        if tool.name in self.tools:
            raise ValueError(f"this guard has a tool named {tool.name} already: pass name=")
        self.tools[tool.name] = tool
        self.declared_checks += tool.checks
        guarded = wrap(tool, self.handling)
        vars(guarded)["guard"] = self
        return guarded

    @_OfClassOrInstance
    def shell(self: Any, root: PathLike | None = None, **options: Any) -> Callable[..., Any]:
        """Return a guarded function that runs shell commands in a folder, for any framework.

        ``Guard.shell`` uses the folder's own approvals and log, and ``guard.shell`` that guard's.
        The options are ``gate``, ``ask``, ``timeout`` and ``runner``.
        """
        from revgate_agents.shell.tool import ShellTool  # It loads the shell parser.

        if isinstance(self, Guard):
            return self.add(ShellTool(root, self, **options))
        tool = ShellTool(root, None, **options)
        guard = tool.shell.guard = Guard(**tool.shell.files)
        return guard.add(tool)

    def handling(self, call: Call) -> Handling:
        """Return the steps of a call, for an adapter that makes a ``Call`` itself."""
        return call.tool.handling(call) or Handling(self, call)

    def _read(self, tool: Any, args: Arguments, confidence: Any, about: About) -> Call | Decision:
        """Return the call that a model names, or the decision that tells it of its mistake."""
        if unknown := about.keys() - About.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        try:
            if not isinstance(tool, str) or tool not in self.tools:
                names = ", ".join(self.tools)
                raise TypeError(f"there is no tool {quote(tool)}. The tools: {names}")
            keywords = dict(args or {})
            stated = keywords.pop("confidence", None)
            confidence = stated if confidence is None else confidence
            return Call(self.tools[tool], (), keywords, confidence, **about)
        except (TypeError, ValueError) as error:
            return Decision(Status.HELD, f"Error: {error}.", error=error)

    def call(
        self, tool: str, args: Arguments = None, confidence: Any = None, **about: Unpack[About]
    ) -> Outcome[Any]:
        """Make a call as a model names it. An unknown tool or wrong arguments get a message.

        The confidence may be among ``args``. ``signals`` are for a gate that judges another
        one. The other keywords are those of ``About``.
        """
        call = self._read(tool, args, confidence, about)
        return call.outcome() if isinstance(call, Decision) else self.handling(call).run()

    async def acall(
        self, tool: str, args: Arguments = None, confidence: Any = None, **about: Unpack[About]
    ) -> Outcome[Any]:
        """Do as ``call`` does, from async code."""
        call = self._read(tool, args, confidence, about)
        return call.outcome() if isinstance(call, Decision) else await self.handling(call).arun()

    def decide(
        self, tool: str, args: Arguments = None, confidence: Any = None, **about: Unpack[About]
    ) -> Decision:
        """Do all that ``call`` does before the tool runs. Run it yourself, then ``record``."""
        call = self._read(tool, args, confidence, about)
        return call if isinstance(call, Decision) else self.handling(call).decide(record_later=True)

    async def adecide(
        self, tool: str, args: Arguments = None, confidence: Any = None, **about: Unpack[About]
    ) -> Decision:
        """Do as ``decide`` does, from async code."""
        return await callbacks.in_thread(lambda: self.decide(tool, args, confidence, **about))

    def preview(
        self, tool: str, args: Arguments = None, confidence: Any = None, **about: Unpack[About]
    ) -> Decision:
        """Return what ``decide`` would, without running, logging or remembering anything."""
        call = self._read(tool, args, confidence, about)
        return call if isinstance(call, Decision) else self.handling(call).preview()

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
        return finish(self, call.id if isinstance(call, Decision) else call, value, error)

    def restore(self, snapshot: str) -> str:
        """Go back to a snapshot, and return the name of a new one of what that replaced."""
        if self.checkpoint is None:
            raise ValueError("this guard has no checkpoint")
        with logged_restore(self, {"snapshot": snapshot}):
            return str(callbacks.call(self.checkpoint.restore, snapshot))
