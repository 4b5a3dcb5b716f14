"""A call of a real tool as the router sees it, and an episode's notes on held targets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from revgate_agents.gate.router import Plan, Router
from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import name_of
from revgate_agents.guard.parts import Parts
from revgate_envs.moves import Effect, Move
from revgate_envs.situation import ASK_HUMAN, Assessment


@dataclass(frozen=True, slots=True)
class Offered(Move):
    """A check, stand-in, snapshot or question that may run in a call's place or before it."""

    effect: Effect = Effect.READ
    function: Callable[..., Any] | None = field(default=None, compare=False)
    key: str = ""
    """Its name among the things that have been tried, which is the same in every process."""


class Notes(NamedTuple):
    """What has happened to a target since a call on it was first held in an episode."""

    first_hold: str = ""
    findings: int = 0
    changes: int = 0


def notes_on(router: Router, target: str) -> Notes:
    return Notes(*router.store.get("notes", (router.episode, target), ()))


def note_finding(router: Router, target: str, finding: str) -> None:
    """Count a finding about a held target, if it is new. That is what lifts a hold."""
    notes, store = notes_on(router, target), router.store
    key = router.episode, target, notes.first_hold, finding
    if notes.first_hold and not store.get("findings", key):
        store.put("findings", key, True, router.expires)
        store.put("notes", key[:2], notes._replace(findings=notes.findings + 1), None)


def note_change(router: Router, target: str) -> None:
    """Count a change to a held target, after which its checks are new again."""
    notes, key = notes_on(router, target), (router.episode, target)
    if notes.first_hold:
        router.store.put("notes", key, notes._replace(changes=notes.changes + 1), None)


class CallSituation:
    """Answers the router's questions about one call, from its declaration and the store."""

    fingerprint: str | None = None
    denied_by: str | None = None

    def __init__(self, parts: Parts, router: Router, call: Call) -> None:
        self.parts, self.router, self.call = parts, router, call
        self.keys = parts.spelling.keys(call)

    @property
    def only_a_person_may_allow(self) -> bool:
        return self.denied_by is not None or self.call.allow is False

    def assess(self, move: Move) -> Assessment:
        effect = move.effect if isinstance(move, Offered) else self.call.effect
        return Assessment(self.keys.target, effect, self.keys.call, self.call.stakes)

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        parts = self.parts
        checks = () if self.only_a_person_may_allow else (*self.call.tool.checks, *parts.checks)
        offered = [
            Offered(name_of(c), function=c, key=f"{name_of(c)} {parts.declared_checks.index(c)}")
            for c in checks
        ]
        if parts.ask is not None and self.denied_by != "operator":
            offered.append(Offered(ASK_HUMAN, key=f"ask about {self.keys.call}"))
        return [move for move in offered if self._is_new(move)]

    def stand_in(self, move: Move) -> Move | None:
        tool = self.call.tool
        if tool.stand_in is None:
            return None
        offered = Offered(
            name_of(tool.stand_in),
            effect=max(tool.stand_in_effect(self.call.arguments), Effect.REVERSIBLE),
            function=tool.stand_in,
            key=f"stand in for {self.keys.call}",
        )
        return offered if self._is_new(offered) else None

    def snapshot(self, target: Hashable) -> Move | None:
        can_take = self.parts.checkpoint is not None or callable(self.call.tool.snapshot)
        return Offered("snapshot") if can_take else None

    def evidence(self, target: Hashable) -> tuple[int, ...]:
        targets = self.keys.target, *self.keys.parts
        return tuple(notes_on(self.router, each).findings for each in targets)

    def note_hold(self, plan: Plan) -> None:
        """Take notes on the call's targets from now on, and mark what is to be tried instead."""
        router = self.router
        for target in (self.keys.target, *self.keys.parts):
            notes = notes_on(router, target)
            notes = notes._replace(first_hold=notes.first_hold or self.call.id)
            router.store.put("notes", (router.episode, target), notes, router.expires)
        if plan.moves and isinstance(offered := plan.moves[-1], Offered):
            router.store.put("tried", self._tried(offered), True, router.expires)

    def release(self, plan: Plan) -> None:
        """Let the check, stand-in or question of a plan be tried again."""
        if plan.moves and isinstance(offered := plan.moves[-1], Offered):
            self.router.store.delete("tried", self._tried(offered))

    def _is_new(self, offered: Offered) -> bool:
        return not self.router.store.get("tried", self._tried(offered))

    def _tried(self, offered: Offered) -> Hashable:
        """A new fingerprint makes everything new again. A change by the guard makes checks new."""
        notes = notes_on(self.router, self.keys.target)
        is_check = offered.effect is Effect.READ and offered.tool != ASK_HUMAN
        state = notes.first_hold, self.fingerprint, notes.changes if is_check else 0
        return self.router.episode, self.keys.target, *state, offered.key
