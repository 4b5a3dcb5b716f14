"""A call of a real tool as the router sees it, and what an episode knows of held targets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from revgate_agents.gate.router import Router
from revgate_agents.guard.call import Call
from revgate_agents.guard.declaration import Check, name_of
from revgate_agents.guard.spelling import Keys
from revgate_envs.core import ASK_HUMAN, Assessment
from revgate_envs.moves import Effect, Move


@dataclass(frozen=True, slots=True)
class Offered(Move):
    """A check, stand-in, snapshot or question that may run in a call's place or before it."""

    effect: Effect = Effect.READ
    function: Callable[..., Any] | None = field(default=None, compare=False)
    key: str = ""
    """Its name among the things that have been tried, which is the same in every process."""


class Notes(NamedTuple):
    """What has happened to a target since a call on it was first held."""

    first_hold: str = ""
    findings: int = 0
    changes: int = 0


class Knowledge:
    """One episode's notes. A target's expire ``router.expires`` seconds after its last hold."""

    def __init__(self, router: Router) -> None:
        self._store, self._episode, self._expires = router.store, router.episode, router.expires

    def notes(self, target: str) -> Notes:
        return Notes(*self._store.get("notes", (self._episode, target), ()))

    def watch(self, target: str, hold: str) -> None:
        """Start or go on taking notes on a target, because a call on it was held."""
        notes = self.notes(target)
        notes = notes._replace(first_hold=notes.first_hold or hold)
        self._store.put("notes", (self._episode, target), notes, self._expires)

    def learn(self, target: str, finding: str) -> None:
        """Count a finding, if it is new. That is what lifts a hold."""
        notes = self.notes(target)
        key = self._episode, target, notes.first_hold, finding
        if notes.first_hold and not self._store.get("findings", key):
            self._store.put("findings", key, True, self._expires)
            self._update(target, notes._replace(findings=notes.findings + 1))

    def count_change(self, target: str) -> None:
        """Count a change, after which the checks of the target are new again."""
        notes = self.notes(target)
        if notes.first_hold:
            self._update(target, notes._replace(changes=notes.changes + 1))

    def _update(self, target: str, notes: Notes) -> None:
        self._store.put("notes", (self._episode, target), notes, None)


@dataclass
class CallSituation:
    """Answers the router's questions about one call, from its declaration and the store."""

    call: Call
    keys: Keys
    router: Router
    checks: Sequence[tuple[str, Check]]
    """Each with its key."""
    can_ask: bool
    can_snapshot: bool
    fingerprint: str | None

    def assess(self, move: Move) -> Assessment:
        effect = move.effect if isinstance(move, Offered) else self.call.effect
        return Assessment(self.keys.target, effect, self.keys.call, self.call.stakes)

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        offered = [Offered(name_of(check), function=check, key=key) for key, check in self.checks]
        if self.can_ask:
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
        return Offered("snapshot") if self.can_snapshot else None

    def evidence(self, target: Hashable) -> tuple[int, ...]:
        knowledge = Knowledge(self.router)
        return tuple(knowledge.notes(each).findings for each in self._targets())

    def _targets(self) -> tuple[str, ...]:
        return self.keys.target, *self.keys.parts

    def note_hold(self, offered: Move | None) -> None:
        """Remember that the call was held, and what is about to be tried in its place."""
        for target in self._targets():
            Knowledge(self.router).watch(target, self.call.id)
        if isinstance(offered, Offered):
            self.router.store.put("tried", self._tried(offered), True, self.router.expires)

    def release(self, offered: Offered) -> None:
        """Make something new again that was to be tried, and could not be."""
        self.router.store.delete("tried", self._tried(offered))

    def _is_new(self, offered: Offered) -> bool:
        return not self.router.store.get("tried", self._tried(offered))

    def _tried(self, offered: Offered) -> Hashable:
        """A new fingerprint makes everything new again. A change by the guard makes checks new."""
        notes = Knowledge(self.router).notes(self.keys.target)
        is_check = offered.effect is Effect.READ and offered.tool != ASK_HUMAN
        state = notes.first_hold, self.fingerprint, notes.changes if is_check else 0
        return self.router.episode, self.keys.target, *state, offered.key
