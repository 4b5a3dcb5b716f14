"""A proxied server's tools, as the guard and the client see them."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from revgate_agents.actors.tool_calls import CONFIDENCE
from revgate_agents.frameworks.mcp import declaration_of, schema_of
from revgate_agents.guard.guard import Guard
from revgate_agents.guard.outcome import Decision
from revgate_envs.moves import Effect

logger = logging.getLogger(__name__)

_FOR_A_PERSON = {"allow": False, "reason": "it may change something"}


def _confidence_name(tool: Mapping[str, Any]) -> str:
    """Return the argument that carries the confidence, which must not be one of the tool's own."""
    is_taken = "confidence" in schema_of(tool).get("properties", {})
    return "revgate_confidence" if is_taken else "confidence"


class ProxiedTools:
    """Declares a server's tools to a guard as they are called. A tool is the protocol's JSON.

    Args:
        guard: Judges the calls, and keeps the holds and the log.
        server: Tells this server from others that share the guard's store, so that an approval
            for one never serves a tool of the same name in another.
        trust_hints: Believe the server where it says that a tool only reads.
        by_confidence: Let the gate judge a call that is no read. Otherwise it waits for a person.
        declare: A tool's keywords for ``guard.tool``, which take precedence over hints.
        redact: Arguments of any tool that the log and a person are not shown.
    """

    def __init__(
        self,
        guard: Guard,
        server: str,
        *,
        trust_hints: bool = False,
        by_confidence: bool = False,
        declare: Mapping[str, Mapping[str, Any]] | None = None,
        redact: tuple[str, ...] = (),
    ) -> None:
        self.guard, self._server, self._trust_hints = guard, server, trust_hints
        self._by_confidence, self._declare, self._redact = by_confidence, declare or {}, redact
        self._declared: dict[str, Mapping[str, Any]] = {}
        self._warned: set[str] = set()

    def _keywords(self, tool: Mapping[str, Any]) -> dict[str, Any]:
        own = {"redact": self._redact, "identity": lambda **args: (self._server, args)}
        given = dict(self._declare.get(tool["name"], {}))
        keywords = declaration_of(tool, self._trust_hints) | own | given
        if keywords["effect"] in (Effect.READ, "read"):
            return {"allow": True} | keywords
        return keywords if self._by_confidence else _FOR_A_PERSON | keywords

    def warn_of_unknown(self, listed: Mapping[str, Any]) -> None:
        """Warn once about each declared tool that the server does not list. It may be misspelt."""
        for name in sorted(self._declare.keys() - listed.keys() - self._warned):
            self._warned.add(name)
            logger.warning("the server lists no tool named %r", name)

    def offered(self, tool: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a tool as the client sees it, with a confidence argument if the gate judges it."""
        if self._keywords(tool).get("allow") is not None:
            return tool
        schema = schema_of(tool)
        properties = {**schema.get("properties", {}), _confidence_name(tool): CONFIDENCE}
        return {**tool, "inputSchema": {**schema, "properties": properties}}

    async def decide(
        self, tool: Mapping[str, Any], given: Mapping[str, Any]
    ) -> tuple[Decision, dict[str, Any]]:
        """Judge a call. Return the decision, and the arguments that are meant for the server."""
        name, args = tool["name"], dict(given)
        confidence = args.pop(_confidence_name(tool), None)
        if self._declared.get(name) != tool:
            self._declared.pop(name, None)
            self.guard.tools.pop(name, None)
            self.guard.tool(**self._keywords(tool))(lambda **args: None)
            self._declared[name] = tool
        # The guard would take an argument of this name for the model's confidence.
        judged = {("tool_confidence" if k == "confidence" else k): v for k, v in args.items()}
        return await self.guard.adecide(name, judged, confidence), args

    def held_text(self, decision: Decision) -> str:
        """Return what the model is told of a call that was not passed on."""
        hold = self.guard.holds.get(decision.id)
        if hold is None or hold.state != "waiting":
            return decision.message
        logger.warning("held as %s: %s", decision.id, hold.shown)
        return (
            f"{decision.message}\nIt did not run. Tell the user that it waits under the id "
            f"{decision.id}. Once they have approved it, make the same call again."
        )
