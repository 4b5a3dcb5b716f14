"""A guarded function as a framework offers it to a model, with a confidence among its arguments.

A *ticket* names one tool call of the model's, in a way that no other conversation shares and that
stays the same when a paused run is resumed. A person's answer is bound to the ticket, so it never
reaches another call. A *batch* names the message that the call came in.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from revgate_agents.actors.tool_calls import accepted_name, with_confidence
from revgate_agents.frameworks.parameters import Parameters
from revgate_agents.guard.call import About, Call
from revgate_agents.guard.callbacks import in_thread
from revgate_agents.guard.declaration import Declaration
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.holds import KEPT_SECONDS
from revgate_agents.guard.outcome import HeldCall, Outcome

Signals = Callable[[Any, Mapping[str, Any]], Mapping[str, float | None]]
"""Takes the framework's context and a call's arguments, and returns signals by name."""

_NOTES = "notes of adapters"


class Offer:
    """A guarded function as a model sees it, and the steps that all adapters share for a call.

    A name that providers refuse, such as ``files.read``, is shown with underscores and a short
    hash. An approval of a call with parameters that the framework fills serves only the
    conversation that made it, since those may stand for another user.

    Args:
        guarded: What ``guard.tool`` returned.
        adapter: The name of the adapter's module, which says what parameters its framework fills.
        signals: Computes a call's signals, for a gate that judges one of them.
        results: The framework's own types of tool results, which reach it unchanged.
    """

    def __init__(
        self,
        guarded: Callable[..., Any],
        adapter: str | None = None,
        signals: Signals | None = None,
        results: tuple[type, ...] = (),
    ) -> None:
        declared = getattr(guarded, "__dict__", {})
        if "guard" not in declared or inspect.ismethod(guarded):
            raise TypeError(f"{guarded!r} is not a function that was declared with guard.tool")
        self.guard: Guard = declared["guard"]
        tool: Declaration = declared["declaration"]
        self._tool, self._signals, self._results = tool, signals, results
        self.name, self.description = accepted_name(tool.name), tool.description or tool.name
        self._parameters = None if tool.schema else Parameters(tool.name, tool.function, adapter)
        self.hidden = self._parameters.hidden if self._parameters else {}
        own = self._parameters.schema if self._parameters else tool.schema
        self.schema = with_confidence(self.name, own or {})

    def call(
        self,
        args: Any,
        context: Any,
        ticket: str | None,
        batch: str | None,
        filled: Mapping[str, Any] | None = None,
    ) -> Call | str:
        """Return the call for a model's arguments, or else an error message for the model.

        The parameters that the framework fills get their values from ``filled``. Without it, each
        gets ``context``.
        """
        if not isinstance(args, Mapping):
            return "Error: the arguments must be a JSON object."
        # The confidence is taken out first, since validation would make numbers of True and "1".
        keywords = dict(args)
        confidence = keywords.pop("confidence", None)
        try:
            keywords = self._parameters.validate(keywords) if self._parameters else keywords
        except ValueError as error:
            return f"Error: {error}."
        signals = self._signals(context, keywords) if self._signals else None
        filled = dict.fromkeys(self.hidden, context) if filled is None else filled
        about: About = {"signals": signals, "ticket": ticket, "batch": batch, "context": filled}
        validated = self._parameters is not None
        try:
            return Call(self._tool, (), keywords, confidence, validated=validated, **about)
        except (TypeError, ValueError) as error:  # A tool with its own schema is checked only here.
            return f"Error: {error}."

    def hold(self, call: Call) -> HeldCall | None:
        """Return the call's hold, answered or not, if it needs a person. Nothing runs."""
        return self.guard.handling(call).hold_for_person()

    def question(self, call: Call | str) -> HeldCall | None:
        """Return the hold if the call must wait for a person who has not answered."""
        held = None if isinstance(call, str) else self.hold(call)
        return held if held and not self.is_answered(held.id) else None

    def is_answered(self, hold: str) -> bool:
        found = self.guard.holds.get(hold)
        return found is not None and found.state != "waiting"

    def run(self, call: Call | str, answer: bool | None = None) -> Any:
        """Put the call to the guard, with any answer of a person's. Return the model's result."""
        told = self._settle(call, answer)
        return told if isinstance(told, str) else self._result(self.guard.handling(told).run())

    async def arun(self, call: Call | str, answer: bool | None = None) -> Any:
        """Do as ``run`` does, from async code."""
        if isinstance(told := await in_thread(self._settle, call, answer), str):
            return told
        return self._result(await self.guard.handling(told).arun())

    def _settle(self, call: Call | str, answer: bool | None) -> Call | str:
        """Pass a person's answer to the guard. Return the call, or else a message for the model."""
        if isinstance(call, str):
            return call
        if answer and not self.guard.holds.own(call):
            # The person has edited the arguments, and so has turned down those that were held.
            self.record_rejections(lambda ticket: ticket == call.ticket)
        if answer is not None and (held := self.hold(call)):
            self._answer(held.id, answer)
        elif answer is False:
            return f"Held {self.name}: a person said no. Leave it."
        return call

    def remember(self, key: str, value: Any) -> None:
        """Keep JSON data beside the guard's holds, for as long as a hold may wait."""
        self.guard.store.put(_NOTES, key, value, KEPT_SECONDS)

    def recall(self, key: str) -> Any:
        return self.guard.store.get(_NOTES, key)

    def _answer(self, hold: str, yes: bool) -> None:
        with suppress(ValueError):  # The hold is closed already, and the guard will say why.
            self.guard.answer(hold, yes)

    def record_rejections(self, rejected: Callable[[str], bool]) -> None:
        """Deny the waiting holds whose tickets the framework rejected without calling the tool."""
        for hold in self.guard.holds.waiting():
            if hold.ticket and hold.shown.tool == self._tool.name and rejected(hold.ticket):
                self._answer(hold.shown.id, False)

    def _result(self, outcome: Outcome[Any]) -> Any:
        """Return the tool's own value where the framework can take it, and otherwise text."""
        value = outcome.value
        if not outcome or value is None or isinstance(value, str):
            return str(outcome)
        parts = value if isinstance(value, list) else [value]
        if any(isinstance(part, self._results) for part in parts):
            return value
        if not outcome.message and isinstance(value, dict | list):
            with suppress(TypeError, ValueError):
                json.dumps(value)
                return value
        return str(outcome)
