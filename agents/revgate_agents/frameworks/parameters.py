"""A function's parameters: those that the model fills, and those that the framework fills."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError, create_model

# By name, so that one framework's markers are recognised without importing the others.
_MARKERS = {
    ("agents", "RunContextWrapper"): "openai_agents",
    ("pydantic_ai", "RunContext"): "pydantic_ai",
    ("langchain_core", "InjectedToolArg"): "langgraph",
    ("langchain_core", "RunnableConfig"): "langgraph",
    ("langgraph", "ToolRuntime"): "langgraph",
}


def classes_in(hint: Any) -> list[type]:
    """Return the classes that an annotation names, looking through unions and ``Annotated``."""
    origin = get_origin(hint)
    if origin in (Annotated, Union, UnionType):
        return [found for part in get_args(hint) for found in classes_in(part)]
    named = origin or hint
    return list((named if isinstance(named, type) else type(named)).__mro__)


def _filled_by(hint: Any) -> str | None:
    """Return the adapter whose framework fills a parameter that has this annotation."""
    names = ((kind.__module__.partition(".")[0], kind.__name__) for kind in classes_in(hint))
    return next((_MARKERS[name] for name in names if name in _MARKERS), None)


class Parameters:
    """The parameters of a tool's function, as one adapter sees them.

    Attributes:
        hidden: The annotation of each parameter that the framework fills.
        schema: The JSON schema of the others.
    """

    def __init__(self, tool: str, function: Callable[..., Any], adapter: str | None) -> None:
        self._tool = tool
        hints = get_type_hints(function, include_extras=True)
        self.hidden: dict[str, Any] = {}
        offered: dict[str, tuple[Any, Any]] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"a model cannot fill the parameter {parameter} of {tool}")
            filler = _filled_by(hint)
            if filler is None:
                default = ... if parameter.default is parameter.empty else parameter.default
                offered[name] = hint, default
            elif filler == adapter:
                self.hidden[name] = hint
            else:
                raise TypeError(f"only the {filler} adapter fills the parameter {name} of {tool}")
        self._names = list(offered)
        try:
            self._model, self.schema = self._describe(offered)
        except PydanticUserError:
            for name, field in offered.items():
                self._require_schema(name, field)
            raise

    def _describe(self, offered: Mapping[str, Any]) -> tuple[type[BaseModel], dict[str, Any]]:
        # The real names are aliases, since pydantic keeps "schema", "copy" and others for itself.
        names = {f"field{number}": name for number, name in enumerate(offered)}
        config = ConfigDict(extra="forbid", alias_generator=names.__getitem__)
        fields = {field: offered[name] for field, name in names.items()}
        model = create_model(self._tool, __config__=config, **fields)
        return model, model.model_json_schema()

    def _require_schema(self, name: str, field: tuple[Any, Any]) -> None:
        try:
            self._describe({name: field})
        except PydanticUserError:
            raise TypeError(
                f"a model cannot fill the parameter {name} of {self._tool}: "
                f"{field[0]!r} has no JSON schema"
            ) from None

    def validate(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Return every offered parameter's value, or raise ``ValueError`` with all problems."""
        try:
            checked = self._model.model_validate(args)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors())
            raise ValueError("; ".join(problems)) from None
        return dict(zip(self._names, dict(checked).values(), strict=True))
