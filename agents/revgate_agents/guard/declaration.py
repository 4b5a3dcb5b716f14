"""A real tool, with all that ``Guard.tool`` was told about it."""

from __future__ import annotations

import difflib
import inspect
import os
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from revgate_agents.guard.fields import Fields
from revgate_envs.moves import Effect
from revgate_envs.settings import amount

Check = Callable[[Any], Any]
"""Takes a target, and returns what a model should know about it. It changes nothing."""

_EFFECTS = {str(effect): effect for effect in Effect}
_MOST_SHAPES = 256
_ALIKE = 0.75

Rule = Callable[[Mapping[str, Any]], Any]
"""A declared value, as a function of a call's arguments."""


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


def _as_permission(value: object) -> bool | None:
    if not isinstance(value, bool | None):
        raise ValueError(f"allow must be True, False or None, not {value!r}")
    return value


def _as_paths(value: Any) -> tuple[str, ...] | None:
    if value is None:
        return None
    return tuple(map(os.fsdecode, [value] if isinstance(value, str | os.PathLike) else value))


def _receiver(function: Callable[..., Any], names: Sequence[str]) -> str | None:
    """Return the parameter through which a method gets its object or class, if it has one."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = owner and not owner.endswith("<locals>") and not inspect.ismethod(function)
    first = names[0] if names else None
    return first if first == "self" or (first == "cls" and in_class) else None


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


class Declaration:
    """A function and its declaration. The keywords are those of ``Guard.tool``."""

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
        allow: Any = None,
        reason: Any = None,
        snapshot: bool | Callable[..., str] = False,
        identity: Callable[..., Any] | None = None,
        looks_at: Any = None,
        changes: Any = None,
        schema: dict[str, Any] | None = None,
    ) -> None:
        self.function, self.name = function, name or name_of(function)
        self.description = inspect.getdoc(function) or ""
        self.schema = schema
        """The arguments' JSON schema, where the function's annotations do not give it."""
        properties = (schema or {}).get("properties", {})
        self.schema_defaults = {
            name: about["default"]
            for name, about in properties.items()
            if isinstance(about, Mapping) and "default" in about
        }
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
        self.receiver = _receiver(function, self._names)
        self.fields = Fields.of(function, self.name, self.signature)
        self._is_plain = all(
            p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values()
        )
        self._plain_shapes: set[tuple[Any, ...]] = set()
        """The combinations of arguments that have been bound before, and need no check again."""

        self.effect = self._rule("effect", effect, _as_effect)
        self.stakes = self._rule("stakes", stakes, _as_stakes)
        self.target = self._rule("target", target, _as_target)
        if isinstance(target, str):
            self._warn_if_misspelt(target, [*parameters, *properties])
            self.target = lambda arguments: _as_target(arguments.get(target, target))
        self.allow = None if allow is None else self._rule("allow", allow, _as_permission)
        self.reason = reason and self._rule("reason", reason, lambda text: str(text or ""))
        self.looks_at = self._subjects("looks_at", looks_at)
        self.changes = self._subjects("changes", changes)
        self.identity = identity and self._rule("identity", identity)
        self.snapshot: bool | Rule = (
            self._rule("snapshot", snapshot, also="call_id") if callable(snapshot) else snapshot
        )
        self.checks, self.price = tuple(checks), amount("price", price)
        self.redact = (redact,) if isinstance(redact, str) else tuple(redact)
        self._require("redact", self.redact)
        self.stand_in = stand_in and self._stand_in(stand_in)

    def handling(self, call: Any) -> Any:
        """Return what decides about a call in place of the guard's usual steps, or None.

        Only the shell tool has one.
        """
        return None

    def _require(self, what: str, names: Sequence[str]) -> None:
        if not self._open and (unknown := set(names) - self.signature.parameters.keys()):
            raise ValueError(f"{what} names {min(unknown)}, which {self.name} does not take")

    def _warn_if_misspelt(self, target: str, names: Sequence[str]) -> None:
        """Warn of a constant target that is nearly the name of a parameter."""
        spelt = target.strip().lower()
        for name in () if target in names else names:
            alike = difflib.SequenceMatcher(None, spelt, name.lower()).ratio() >= _ALIKE
            shortened = name.lower().startswith(f"{spelt}_")
            if alike or shortened or sorted(spelt) == sorted(name.lower()):
                warnings.warn(
                    f"{self.name} has no parameter {target!r}, so that target is a constant. "
                    f"Did you mean {name!r}? For the constant, write target=lambda: {target!r}.",
                    stacklevel=4,
                )
                return

    def _subjects(self, what: str, given: Any) -> Rule:
        """Return the rule for ``looks_at`` or ``changes``. A string names a parameter."""
        if not isinstance(given, str):
            return self._rule(what, given, _as_paths)
        self._require(what, [given])
        return lambda arguments: _as_paths(arguments.get(given))

    def _rule(
        self, what: str, given: Any, read: Callable[[Any], Any] = lambda v: v, also: str = ""
    ) -> Rule:
        """Turn a declared constant or function into a function of a call's arguments.

        ``what`` names the keyword in errors, and ``read`` checks the value. ``also`` is a parameter
        that the function may have although the tool does not.
        """
        if not callable(given):
            fixed = read(given)
            return lambda arguments: fixed
        wanted = inspect.signature(given).parameters.values()
        if any(p.kind is p.VAR_KEYWORD for p in wanted):
            return lambda arguments: read(given(**arguments))
        self._require(what, [p.name for p in wanted if p.default is p.empty and p.name != also])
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
