"""A tool as a framework offers it to a model: with a confidence among its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.driving import Do, Procedure
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import HeldCall

_CONFIDENCE = {
    "type": ["number", "null"],
    "description": "Your probability, from 0 to 1, that this call is right; null if unknown.",
}


def with_confidence(name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return a tool's JSON schema, with one more argument."""
    properties = schema.get("properties", {})
    if "confidence" in properties:
        raise ValueError(f"{name} has an argument named confidence already")
    required = [*schema.get("required", ()), "confidence"]
    properties = {**properties, "confidence": dict(_CONFIDENCE)}
    return {**schema, "type": "object", "properties": properties, "required": required}


def _arguments_model(tool: Declaration) -> type[BaseModel]:
    hints = get_type_hints(tool.function, include_extras=True)
    fields: dict[str, Any] = {}
    for number, (name, parameter) in enumerate(tool.signature.parameters.items()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"a model cannot fill the parameter {parameter} of {tool.name}")
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, since pydantic keeps names such as "schema" and "copy" for itself.
        fields[f"field{number}"] = hints.get(name, Any), Field(default, alias=name)
    return create_model(tool.name, __config__=ConfigDict(extra="forbid"), **fields)


class Offer:
    """A guarded function. A *ticket* is the framework's own name for one call of it."""

    def __init__(self, guarded: Callable[..., Any]) -> None:
        declared = getattr(guarded, "__dict__", {})
        if "guard" not in declared or inspect.ismethod(guarded):
            raise TypeError(f"{guarded!r} is not a function that was declared with guard.tool")
        self._guard: Guard = declared["guard"]
        self._tool: Declaration = declared["declaration"]
        self.name, self.description = self._tool.name, self._tool.description or self._tool.name
        self._model = None if self._tool.schema else _arguments_model(self._tool)
        own = self._model.model_json_schema() if self._model else self._tool.schema
        self.schema = with_confidence(self.name, own or {})

    def _call(self, args: Any, ticket: str) -> Call | str:
        """Return the call that a model's arguments make, or what is wrong with them."""
        if not isinstance(args, Mapping):
            return "Error: the arguments must be a JSON object."
        # Taken out first, since validation would make numbers of True and "0.99".
        keywords = dict(args)
        confidence = keywords.pop("confidence", None)
        if self._model:
            try:
                checked = self._model.model_validate(keywords)
            except ValidationError as error:
                problem = error.errors()[0]
                return f"Error: {'.'.join(map(str, problem['loc']))}: {problem['msg']}."
            keywords = dict(
                zip(self._tool.signature.parameters, dict(checked).values(), strict=True)
            )
        call = Call(self._tool, (), keywords, confidence)
        call.ticket = ticket
        return call

    def needs_person(self, args: Any, ticket: str) -> Procedure[HeldCall | None]:
        """Return the hold, if only a person's approval can let this call run. Nothing runs."""
        call = self._call(args, ticket)
        return (
            None
            if isinstance(call, str)
            else (yield from self._guard.handling(call).needs_person())
        )

    def run(self, args: Any, ticket: str, approved: bool = False) -> Procedure[str]:
        """Put the call to the guard, and return the answer for the model."""
        call = self._call(args, ticket)
        if isinstance(call, str):
            return call
        if approved and (held := (yield from self.needs_person(args, ticket))):
            try:
                yield Do(self._guard.approve, (held.id,))
            except ValueError as error:
                return f"{self.name} did not run: {error}."
        return str((yield from self._guard.handling(call).procedure()))

    def deny(self, held: HeldCall) -> str:
        with suppress(ValueError):  # It may have been closed in another way meanwhile.
            self._guard.deny(held.id)
        return f"Held {self.name}: a person said no. Leave it."
