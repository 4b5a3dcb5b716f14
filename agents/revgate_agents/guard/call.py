"""One call of a real tool."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from functools import cached_property
from typing import Any, TypedDict

from revgate_agents.guard.arguments import Redactor, digest
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.outcome import HeldCall, new_id
from revgate_envs.moves import Effect, Move, as_confidence


class About(TypedDict, total=False):
    """The optional keywords of ``Guard.call``, ``decide`` and ``preview``."""

    signals: Mapping[str, float | None] | None
    """Values by name, for a gate that judges another signal than the stated confidence."""
    ticket: str | None
    """Your own name for this one call, such as a framework's tool call id."""
    batch: str | None
    """Your own name for the model's message, which all the calls in it share."""
    context: Mapping[str, Any] | None
    """Arguments that your program fills in. They are not logged, and do not identify the call."""


class Attempt:
    """What the store of holds needs to know of a function call or a shell command."""

    digest: str
    """A hash that only calls with exactly the same tool and arguments share."""
    target: Hashable = None
    ticket: str | None = None
    batch: str | None = None
    context: Collection[str] = ()
    receiver: Any = None
    """The object whose method is called, if there is one."""

    def digest_with_receiver(self) -> str:
        """Return the call's hash as version 1 of the approvals format computed it."""
        return self.digest


class Call(Attempt):
    """A tool with its arguments. Wrong arguments raise ``TypeError`` or ``ValueError``.

    The keywords are those of ``About``. ``validated`` says that the caller has applied the
    parameters' ``Field`` declarations itself.
    """

    effect = Effect.IRREVERSIBLE
    stakes: float | None = None
    allow: bool | None = None
    reason = ""

    def __init__(
        self,
        tool: Declaration,
        positional: tuple[Any, ...],
        keywords: dict[str, Any],
        confidence: Any,
        *,
        signals: Mapping[str, float | None] | None = None,
        ticket: str | None = None,
        batch: str | None = None,
        context: Mapping[str, Any] | None = None,
        validated: bool = False,
    ) -> None:
        if context:
            keywords = {**keywords, **context}
        if tool.fields and not validated:
            positional, keywords = tool.fields.apply(positional, keywords)
        self.tool, self.positional, self.keywords = tool, positional, keywords
        self.arguments = tool.bind(positional, keywords)
        self.ticket, self.batch, self.context = ticket, batch, context or ()
        if type(confidence) is not float:
            confidence = getattr(confidence, "confidence", confidence)  # A Prediction will do.
        self.confidence, self._signals = as_confidence(confidence), signals
        self.receiver = self.arguments[tool.receiver] if tool.receiver else None
        self.id = new_id()

    def assess(self) -> None:
        """Compute the call's effect, target and so on. The user's functions for them may raise."""
        tool, arguments = self.tool, self.arguments
        self.target, self.stakes = tool.target(arguments), tool.stakes(arguments)
        self.effect = tool.effect(arguments)
        if tool.allow:
            self.allow = tool.allow(arguments)
        if tool.reason:
            self.reason = tool.reason(arguments)

    def explain(self, reason: str) -> None:
        """Change the reason that a person is given."""
        self.reason = reason
        vars(self).pop("shown", None)

    def _own(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        hidden = {*self.context, self.tool.receiver}
        return {name: value for name, value in arguments.items() if name not in hidden}

    @cached_property
    def own_arguments(self) -> dict[str, Any]:
        """The arguments that the model chose, without the context and a method's ``self``."""
        return self._own(self.arguments)

    @cached_property
    def identity(self) -> Any:
        """The data that tells this call from other calls of its tool: by default, its arguments."""
        return self.identity_of(self.arguments)

    def identity_of(self, arguments: Mapping[str, Any]) -> Any:
        return (self.tool.identity or self._own)(arguments)

    @cached_property
    def digest(self) -> str:  # type: ignore[override]
        return digest([self.tool.name, self.identity])

    def digest_with_receiver(self) -> str:
        return digest([self.tool.name, self.arguments])

    @cached_property
    def move(self) -> Move:
        return Move(self.tool.name, self.own_arguments, self.confidence, signals=self._signals)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.arguments, self.tool.redact)

    @cached_property
    def shown(self) -> HeldCall:
        """The call as the log and a person see it."""
        redactor = self.redactor
        target = None if self.target is None else redactor.text(self.target)
        known = str(self.effect), self.stakes, self.confidence, redactor.text(self.reason)
        return HeldCall(self.id, self.tool.name, redactor.plain(self.own_arguments), target, *known)
