"""Parameters that are declared with pydantic's ``Field``: their real defaults, and their limits."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import GenericAlias, SimpleNamespace
from typing import Annotated, Any, get_origin, get_type_hints


class Fields:
    """Applies a function's ``Field`` declarations to a call.

    Python alone would pass the ``Field`` object itself as the default, and check no limit.
    """

    def __init__(self, tool: str, signature: inspect.Signature, fields: dict[str, Any]) -> None:
        from pydantic import ConfigDict, TypeAdapter

        self._tool, self._signature, self._fields = tool, signature, fields
        config = ConfigDict(arbitrary_types_allowed=True)
        self._adapters: dict[str, TypeAdapter[Any]] = {
            name: TypeAdapter(_checked_type(field), config=config) for name, field in fields.items()
        }

    @classmethod
    def of(
        cls, function: Callable[..., Any], tool: str, signature: inspect.Signature
    ) -> Fields | None:
        """Return a function's fields, or None if it has none."""
        if "pydantic.fields" not in sys.modules:  # Then there is none, and no need to load it.
            return None
        from pydantic.fields import FieldInfo

        fields = {}
        for name, parameter in signature.parameters.items():
            hint, default = _hint(function, parameter), parameter.default
            notes = hint.__metadata__ if get_origin(hint) is Annotated else ()
            variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if not variadic and any(isinstance(note, FieldInfo) for note in (default, *notes)):
                default = ... if default is parameter.empty else default
                fields[name] = FieldInfo.from_annotated_attribute(hint, default)
        return cls(tool, signature, fields) if fields else None

    def apply(
        self, positional: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return a call's arguments with the defaults filled in and the given values validated."""
        from pydantic import ValidationError

        try:
            bound = self._signature.bind_partial(*positional, **keywords)
        except TypeError as error:
            raise TypeError(f"{self._tool}: {error}") from None
        values = bound.arguments
        for name, parameter in self._signature.parameters.items():
            if (field := self._fields.get(name)) is None:
                if parameter.default is not parameter.empty:
                    values.setdefault(name, parameter.default)
            elif name in values:
                try:
                    [values[name]] = self._adapters[name].validate_python((values[name],))
                except ValidationError as error:
                    # Without the value, which may be one that is redacted.
                    raise ValueError(f"{self._tool}: {name}: {error.errors()[0]['msg']}") from None
            elif field.is_required():
                raise TypeError(f"{self._tool}: missing a required argument: {name!r}")
            else:
                values[name] = field.get_default(call_default_factory=True, validated_data=values)
        return bound.args, bound.kwargs


def _checked_type(field: Any) -> Any:
    """Return a field's type with its limits, as a 1-tuple: pydantic takes no config for a model."""
    limited = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return GenericAlias(tuple, limited)


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Return a parameter's type, or ``Any`` if it has none that can be resolved."""
    if parameter.annotation is parameter.empty:
        return Any
    alone = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return get_type_hints(alone, scope, include_extras=True)["hint"]
    except Exception:  # An annotation can be any text, or name what only a type checker imports.
        return Any
