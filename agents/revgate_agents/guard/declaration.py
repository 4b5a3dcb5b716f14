"""What is declared of a real tool, and what follows from that for one call."""

from __future__ import annotations

import inspect
import itertools
import os
import secrets
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

from revgate_agents.guard.arguments import Redactor, digest
from revgate_agents.guard.outcome import HeldCall
from revgate_envs.moves import Effect, Move
from revgate_envs.settings import amount

Check = Callable[[Any], Any]
"""Takes a target, and returns what a model should know about it. It changes nothing."""

_EFFECTS = {str(effect): effect for effect in Effect}
_MOST_SHAPES = 256
_RUN, _NUMBERS = secrets.token_hex(6), itertools.count(1)


def _as_effect(value: object) -> Effect:
    effect = _EFFECTS.get(value) if isinstance(value, str) else value
    if not isinstance(effect, Effect):
        raise ValueError(f"effect must be one of {', '.join(_EFFECTS)}, not {value!r}")
    return effect


def _as_stakes(value: object) -> float | None:
    return None if value is None else amount("stakes", value)


def _as_target(value: Any) -> Hashable:
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    target: Hashable = tuple(map(_as_target, value)) if isinstance(value, list | tuple) else value
    hash(target)
    return target


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


class Declaration:
    """A function, with all that ``Guard.tool`` was told about it."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        effect: Any,
        target: Any = None,
        stakes: Any = None,
        stand_in: Callable[..., Any] | None = None,
        checks: Sequence[Check] = (),
        redact: Sequence[str] = (),
        price: float = 1.0,
        name: str | None = None,
    ) -> None:
        self.function, self.name = function, name or name_of(function)
        self.description = inspect.getdoc(function) or ""
        self.schema: dict[str, Any] | None = None
        """The arguments' JSON schema, where the function's annotations do not give it."""
        self.is_async = inspect.iscoroutinefunction(function)
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters
        if "confidence" in parameters:
            raise TypeError(f"{self.name} has a parameter named confidence, which the guard takes")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{self.name} is a generator, which would act after the guard is done")
        self._open = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self._defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
        self._names = tuple(parameters)
        self._is_plain = all(
            p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values()
        )
        self._plain_shapes: set[tuple[Any, ...]] = set()
        """Ways of calling that are known to fit, so that the slow check is made once for each."""

        self.effect = self._rule("effect", effect, _as_effect)
        self.stakes = self._rule("stakes", stakes, _as_stakes)
        self.target = self._rule("target", target, _as_target)
        if isinstance(target, str):
            self.target = lambda arguments: _as_target(arguments.get(target, target))
        self.checks, self.price = tuple(checks), amount("price", price)
        self.redact = (redact,) if isinstance(redact, str) else tuple(redact)
        self._require("redact", self.redact)
        self.stand_in = stand_in and self._stand_in(stand_in)

    def _require(self, what: str, names: Sequence[str]) -> None:
        if not self._open and (unknown := set(names) - self.signature.parameters.keys()):
            raise ValueError(f"{what} names {min(unknown)}, which {self.name} does not take")

    def _rule(self, what: str, given: Any, read: Callable[[Any], Any]) -> Callable[..., Any]:
        """Return a function of a call's arguments. A given one takes any of them, by name."""
        if not callable(given):
            fixed = read(given)
            return lambda arguments: fixed
        wanted = inspect.signature(given).parameters.values()
        if any(p.kind is p.VAR_KEYWORD for p in wanted):
            return lambda arguments: read(given(**arguments))
        self._require(what, [p.name for p in wanted if p.default is p.empty])
        names = [p.name for p in wanted]
        return lambda arguments: read(given(**{n: arguments[n] for n in names if n in arguments}))

    def _stand_in(self, given: Callable[..., Any]) -> Callable[..., Any]:
        declared: Declaration | None = getattr(given, "declaration", None)
        function = declared.function if declared else given
        parameters = self.signature.parameters.values()
        by_place = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]
        by_name = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        ]
        try:
            inspect.signature(function).bind(*by_place, **dict.fromkeys(by_name))
        except TypeError as error:
            raise TypeError(f"{self.name}'s stand-in must take its arguments: {error}") from None
        self.stand_in_effect = declared.effect if declared else lambda _: Effect.REVERSIBLE
        return function

    def bind(self, positional: tuple[Any, ...], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Return a call's arguments by name, defaults included, or raise ``TypeError``."""
        shape = len(positional), *keywords
        if shape in self._plain_shapes:
            return {
                **self._defaults,
                **dict(zip(self._names, positional, strict=False)),
                **keywords,
            }
        try:
            arguments = self._defaults | self.signature.bind(*positional, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        if self._is_plain and len(self._plain_shapes) < _MOST_SHAPES:
            self._plain_shapes.add(shape)
        return arguments.pop(self._open, {}) | arguments if self._open else arguments


class Call:
    """One proposal. Two are equal if they have the same tool and exactly the same arguments."""

    effect = Effect.IRREVERSIBLE
    target: Hashable = None
    stakes: float | None = None
    ticket: str | None = None
    """A framework's own name for the call, by which its approval comes back."""

    def __init__(
        self,
        tool: Declaration,
        positional: tuple[Any, ...],
        keywords: Mapping[str, Any],
        confidence: Any,
        signals: Mapping[str, float | None] | None = None,
    ) -> None:
        self.tool, self.positional, self.keywords = tool, positional, keywords
        self.arguments = tool.bind(positional, keywords)
        if type(confidence) is not float:
            confidence = getattr(confidence, "confidence", confidence)  # A Prediction will do.
        self.move = Move(tool.name, self.arguments, confidence, signals=signals)
        self.id = f"{_RUN}-{os.getpid():x}-{next(_NUMBERS)}"

    def assess(self) -> None:
        """Work out what was declared as a function of the arguments. That may raise."""
        tool, arguments = self.tool, self.arguments
        self.target, self.stakes = tool.target(arguments), tool.stakes(arguments)
        self.effect = tool.effect(arguments)

    @cached_property
    def digest(self) -> str:
        return digest([self.tool.name, self.arguments])

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.arguments, self.tool.redact)

    @cached_property
    def shown(self) -> HeldCall:
        # A method's object is no argument of the model's, and may hold credentials.
        args = self.redactor.plain({k: v for k, v in self.arguments.items() if k != "self"})
        target = None if self.target is None else self.redactor.text(self.target)
        known = str(self.effect), self.stakes, self.move.confidence
        return HeldCall(self.id, self.tool.name, args, target, *known)

    def __hash__(self) -> int:
        # Not by the digest, which most calls then never need.
        return hash(self.tool.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.digest == other.digest
