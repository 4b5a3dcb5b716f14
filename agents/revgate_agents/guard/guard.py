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
    """Lets the model's confidence decide whether a call of one of your functions runs.

    Declare each function with `tool`. A guard may be used from any thread, and from async code,
    where it decides in a thread and runs async checks and ``ask`` on the caller's event loop. If
    the guard's own work fails, the call is held. It waits up to 20 seconds for a locked log or
    approvals file. It loads neither torch nor an LLM client.

    A held call that is made again is judged at its lowest confidence so far, until the episode
    learns something new about its target: from a check, a stand-in, or the first successful use of
    a read tool. For a call with no target, any new read counts. That also holds for equivalent
    arguments, such as ``a.txt`` and ``./a.txt``, ``5`` and ``"5"``, or a list in another order.
    Paths start from the checkpoint's root, or else from the folder in which the approvals were
    first used. Signals are computed from an episode's last 200 calls.

    Args:
        gate: A ``Gate``, or its file. By default it is ``Gate()``.
        checkpoint: Takes a snapshot before a change whose confidence is between the gate's two
            thresholds. Its fingerprints tell whether a target has changed since an approval.
        checks: Functions of a target, cheapest first. When a call is held, the first one that has
            not been tried runs, and the model is told what it returns.
        ask: Asks a person about a ``HeldCall`` when no check is left. True runs the call, False
            denies it, and anything else leaves it waiting. After False, a later episode may ask
            again.
        log: The audit log's file.
        approvals: A SQLite file in which holds and answers survive a restart, and are shared
            between processes. Plain data, paths, dataclasses and pydantic models match across
            processes, and other arguments only if their pickles do.
        expires: For how many seconds an approval lasts, and an episode remembers a hold. A held
            call can be approved for seven days.
        shadow: Run every call, and only log what the gate would have done. A call is still held if
            its declaration or the log fails.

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
        """The declared tools, by name."""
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
        """Return a decorator that guards a function or method, sync or async.

        The function then also takes ``confidence=``, and returns an ``Outcome``. A confidence is a
        number from 0 to 1 or a ``Prediction``. Anything else, such as NaN, 1.5, "high" or True,
        counts as none. A parameter that is declared with pydantic's ``Field`` gets its default, and
        a value outside its limits raises ``ValueError``.

        ``effect``, ``target``, ``stakes``, ``allow``, ``reason``, ``looks_at`` and ``changes`` can
        each be a function that takes any of the call's arguments by name, as in ``stakes=lambda
        amount: amount``.

        Args:
            effect: "read", "reversible" or "irreversible".
            target: What the call acts on. The name of a parameter stands for its value, and any
                other string is a constant. One that is nearly a parameter's name gets a warning.
            stakes: What a wrong call would cost, for a gate with thresholds by stakes.
            stand_in: A reversible function with the same arguments. It runs in this one's place
                when the confidence is between the gate's thresholds.
            checks: This tool's own checks, which are tried before the guard's.
            redact: Arguments that the log and a person never see, even inside a target or another
                argument.
            price: What a call adds to the metric ``recovery_cost`` while its target is broken.
            name: The tool's name. By default it is the function's.
            allow: True runs a call at any confidence, False leaves it to a person, and None to the
                gate.
            reason: Why a call waits for a person. Both the model and the person are told.
            snapshot: True takes a snapshot before every change, at any confidence. A function takes
                it in the checkpoint's place and returns its name; it may also have the parameter
                ``call_id``. If the snapshot fails, the call waits for a person, whose approval runs
                it without one.
            identity: A function whose result tells calls apart, in place of their arguments.
            looks_at: The paths that a read looks at, for the evidence signal. By default that is
                its target, or else all its arguments.
            changes: The paths that any other call changes. By default that is its target, or else
                its first argument.
            schema: The JSON schema of the arguments, for a function that takes ``**kwargs``.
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
        """Register a declared tool, and return its guarded function. `tool` does this for you."""
        if tool.name in self.tools:
            raise ValueError(f"this guard has a tool named {tool.name} already: pass name=")
        self.tools[tool.name] = tool
        self.declared_checks += tool.checks
        guarded = wrap(tool, self.handling)
        vars(guarded)["guard"] = self
        return guarded

    @_OfClassOrInstance
    def shell(self: Any, root: PathLike | None = None, **options: Any) -> Callable[..., Any]:
        """Return a guarded function ``shell(command)`` that runs bash in a folder.

        ``Guard.shell(root)`` uses the folder's own approvals and log, which ``revgate pending`` and
        the other commands find by themselves. ``guard.shell(root)`` uses that guard's log,
        approvals, episodes, ``ask`` and ``shadow``, and its gate if it was given one, but not its
        checkpoint or checks. Its files must then lie outside the root.

        The options are ``gate``, ``ask`` and ``runner``, as for ``ShellGuard``, and ``timeout``,
        the seconds after which a command is killed (600).
        """
        from revgate_agents.shell.tool import ShellTool  # It loads the shell parser.

        if isinstance(self, Guard):
            return self.add(ShellTool(root, self, **options))
        tool = ShellTool(root, None, **options)
        guard = tool.shell.guard = Guard(**tool.shell.files)
        return guard.add(tool)

    def handling(self, call: Call) -> Handling:
        """Return the object that decides about a call and runs it. The adapters use this."""
        return call.tool.handling(call) or Handling(self, call)

    def _read(self, tool: Any, args: Arguments, confidence: Any, about: About) -> Call | Decision:
        """Return the call that a model asked for, or else a decision that tells it its mistake."""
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
        """Call a tool by name. An unknown tool or wrong arguments give a message, not an exception.

        Args:
            tool: The tool's name.
            args: The model's arguments. They may include ``confidence``.
            confidence: The confidence, if it is not among ``args``.

        Keyword Args:
            signals: Values by name, for a gate that judges another signal than the confidence.
            context: Arguments that your program fills in, and that are not shown or logged.
            ticket: Your own name for this one call, such as a framework's tool call id. A call that
                was held under a ticket runs under it only by that hold's approval.
            batch: Your own name for the model's message, which all the calls in it share.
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
        """Do all that `call` does before the tool runs, for a tool that something else runs.

        If the decision is ``allowed``, run the tool and then call `record`. Otherwise tell the
        model its ``message``, and run and record any ``stand_in``. The two steps can be in
        different processes whose guards have the same ``approvals`` and ``log``.

        ```python
        decision = guard.decide("deploy", {"service": "shop"}, 0.95, ticket="call-1")
        if decision.allowed:
            guard.record("call-1", deploy("shop"))
        ```
        """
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
        """Record the result of a call that `decide` allowed. This can be done once.

        Args:
            call: Its decision, its id or its ticket.
            value: What the tool returned.
            error: What the tool raised, if it did.
            failed: True if the value reports a failure.
        """
        if isinstance(call, Decision) and call.status is Status.HELD:
            return call.outcome()
        if failed and error is None:
            error = ToolFailure(value)
        return finish(self, call.id if isinstance(call, Decision) else call, value, error)

    def restore(self, snapshot: str) -> str:
        """Restore a checkpoint's snapshot, and log that. Return a snapshot of what it replaced."""
        if self.checkpoint is None:
            raise ValueError("this guard has no checkpoint")
        with logged_restore(self, {"snapshot": snapshot}):
            return str(callbacks.call(self.checkpoint.restore, snapshot))
