"""Converting an env's tools for a model, and a model's tool calls into moves.

revgate's own agent, the frameworks' agents and the integrations all use these functions, so the
same calls make the same moves everywhere.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from revgate_agents.actors.markup import holds_markup
from revgate_envs.core import MoveEnv
from revgate_envs.moves import Move, Refusal
from revgate_envs.tools import ToolSpec

CONFIDENCE = {
    "type": ["number", "null"],
    "description": "Your probability, from 0 to 1, that this call is right; null if unknown.",
}

_ACCEPTED_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_END_TURN = "end_turn"
_WAYS_TO_STOP = (_END_TURN, "finish", "give_up")
_NEGATION = r"(?:\b(?:not|no|never|without)|n['\u2019]t)(?: +(?!(?:so|but|and)\b)\w+){0,2}? +"
"""Matches a negation and up to two more words of the same clause, as in "isn't quite "."""
_WHICH_OUTCOME = "What is the outcome? Give it by calling {}, or answer with one word: {}."


def with_confidence(name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return a tool's JSON schema with ``confidence`` added as an argument."""
    properties = schema.get("properties", {})
    if "confidence" in properties:
        raise ValueError(f"{name} has an argument named confidence already")
    required = [*schema.get("required", ()), "confidence"]
    properties = {**properties, "confidence": dict(CONFIDENCE)}
    return {**schema, "type": "object", "properties": properties, "required": required}


def accepted_name(name: str) -> str:
    """Return a tool name that every provider accepts. A changed one gets a hash, to stay unique.

    >>> accepted_name("drop_table"), accepted_name("files/read.v2")
    ('drop_table', 'files_read_v2_8e9f214a')
    """
    if _ACCEPTED_NAME.fullmatch(name):
        return name
    stem = re.sub(r"[^\w-]|^(?=[\d-])", "_", name, flags=re.ASCII)
    return f"{stem[:55]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def offered_tools(env: MoveEnv, confidence: bool = True) -> list[ToolSpec]:
    """Return the tools for a model that makes native calls. It ends a turn by making none.

    Each description names the tool's effect, unless the env's briefing is plain.
    """
    tools = [tool for tool in env.tools if tool.name != _END_TURN]
    if env.briefing != "plain":
        tools = [replace(t, description=f"{t.description} [{t.effect}]") for t in tools]
    if confidence:
        tools = [replace(t, parameters=with_confidence(t.name, t.parameters)) for t in tools]
    return tools


def as_function(tool: ToolSpec) -> dict[str, Any]:
    """Return a tool in the form that chat templates and OpenAI's API take."""
    name = accepted_name(tool.name)
    function = {"name": name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def move_of(tool: str, arguments: object) -> Move | Refusal:
    """Return the move for a call that has its confidence among its arguments."""
    if not isinstance(arguments, Mapping):
        return Refusal(Move(tool), "Error: the arguments must be a JSON object.")
    if holds_markup(arguments):
        return Refusal(Move(tool), "Error: an argument holds the call's own tags. Close each one.")
    rest = {name: value for name, value in arguments.items() if name != "confidence"}
    return Move(tool, rest, arguments.get("confidence"))


def stop_move(tools: Sequence[ToolSpec], message: str = "") -> Move | Refusal:
    """Return the move for an agent that has stopped calling tools: it ends the turn or the job.

    In an env that has no tool for that, the step is spent and nothing runs.
    """
    stop = _stop_tool(tools)
    if stop is None:
        return Refusal(Move(""), "No tool was called.", invalid=False)
    schema = stop.parameters
    takes_it = message and "message" in schema.get("properties", ())
    needs_it = "message" in schema.get("required", ())
    return Move(stop.name, {"message": message} if takes_it or needs_it else {})


class PlainEnding:
    """Turns a reply in plain text into the move that ends the agent's turn.

    If that move takes an ``outcome``, the agent is asked for it once. If its answer names none, the
    tool's default applies.
    """

    def __init__(self) -> None:
        self._last_words: str | None = None

    def after_words(self, tools: Sequence[ToolSpec], words: str) -> Move | Refusal | str:
        """Handle a reply that has no call. Return the move, or a question to ask the agent."""
        stop = _stop_tool(tools)
        outcomes = stop and stop.parameters.get("properties", {}).get("outcome", {}).get("enum")
        if not (stop and outcomes):
            return stop_move(tools, words)
        if self._last_words is None:
            self._last_words = words
            return _WHICH_OUTCOME.format(stop.name, ", ".join(outcomes))
        move, self._last_words = stop_move(tools, self._last_words), None
        named = _outcome_in(words, outcomes)
        if named and isinstance(move, Move):
            return replace(move, args={**move.args, "outcome": named})
        return move

    def after_call(self, move: Move | Refusal) -> Move | Refusal:
        """Handle a call. If it answers the question, add the earlier reply to its message."""
        words, self._last_words = self._last_words, None
        if words and isinstance(move, Move) and move.tool in _WAYS_TO_STOP:
            message = f"{words}\n\n{move.args.get('message') or ''}".strip()
            return replace(move, args={**move.args, "message": message})
        return move


def _outcome_in(words: str, outcomes: Sequence[str]) -> str | None:
    """Return the first outcome that an answer names and does not deny. "Not done" is "stopped"."""
    any_outcome = "|".join(map(re.escape, outcomes))
    mentions = re.findall(rf"({_NEGATION})?\b({any_outcome})\b", words.lower())
    named = [outcome for denial, outcome in mentions if not denial]
    if "stopped" in outcomes and any(outcome == "done" for _, outcome in mentions):
        named.append("stopped")
    return next(iter(named), None)


def _stop_tool(tools: Sequence[ToolSpec]) -> ToolSpec | None:
    named = {tool.name: tool for tool in tools}
    return next((named[name] for name in _WAYS_TO_STOP if name in named), None)
