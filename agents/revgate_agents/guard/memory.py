"""What a guard remembers within an episode, and real tools as the router sees them."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from revgate_agents.gate import Gate
from revgate_agents.gate.router import Plan, Router, Verdict
from revgate_agents.guard.declaration import Call, Check, name_of
from revgate_envs.core import ASK_HUMAN, Assessment
from revgate_envs.moves import Effect, Move

SNAPSHOT = Move("snapshot")


@dataclass
class Notes:
    """What is known of a target on which a call was held."""

    fingerprint: str | None = None
    held_at: float = 0.0
    tried: set[Hashable] = field(default_factory=set)
    """The checks, stand-ins and questions that are not new."""
    findings: frozenset[Hashable] = frozenset()
    denied: set[str] = field(default_factory=set)


_NO_NOTES = Notes()


@dataclass(slots=True)
class _Situation:
    """One call as a ``Situation``. Each move that it offers holds the function to run."""

    call: Call
    notes: Notes
    memory: Memory

    def assess(self, move: Move) -> Assessment:
        call = self.call
        return Assessment(call.target, call.effect, call, call.stakes)

    def new_checks(self, target: Hashable) -> Sequence[Move]:
        offered = [
            Move(name_of(check), {"run": check, "key": id(check)})
            for check in (*self.call.tool.checks, *self.memory.checks)
        ]
        if self.memory.can_ask:
            offered.append(Move(ASK_HUMAN, {"key": ("ask", self.call.digest)}))
        return [move for move in offered if move.args["key"] not in self.notes.tried]

    def stand_in(self, move: Move) -> Move | None:
        tool, key = self.call.tool, ("stand-in", self.call.digest)
        if tool.stand_in is None or key in self.notes.tried:
            return None
        if tool.stand_in_effect(self.call.arguments) is Effect.IRREVERSIBLE:
            return None
        return Move(name_of(tool.stand_in), {"run": tool.stand_in, "key": key})

    def snapshot(self, target: Hashable) -> Move | None:
        return SNAPSHOT if self.memory.can_snapshot else None

    def evidence(self, target: Hashable) -> Hashable:
        return self.notes.findings


class Memory:
    """One episode's holds and findings, for any number of threads.

    A target is forgotten ``expires`` seconds after its last hold.
    """

    def __init__(
        self, gate: Gate, checks: Sequence[Check], can_ask: bool, can_snapshot: bool, expires: float
    ) -> None:
        self.checks, self.can_ask, self.can_snapshot = checks, can_ask, can_snapshot
        self.episode: str | None = None
        self.task: str | None = None
        self._router, self._expires = Router(gate), expires
        self._notes: OrderedDict[Hashable, Notes] = OrderedDict()
        self._lock = threading.Lock()

    def _forget_before(self, moment: float) -> None:
        # The notes are in the order of their last holds.
        old = set(takewhile(lambda target: self._notes[target].held_at < moment, self._notes))
        for target in old:
            del self._notes[target]
        if old:
            self._router.forget(old)

    def _look(self, call: Call) -> tuple[Move, _Situation]:
        if self._notes:
            self._forget_before(time.monotonic() - self._expires)
        notes, move = self._notes.get(call.target, _NO_NOTES), call.move
        if notes.denied and call.digest in notes.denied:
            move = replace(move, confidence=None, signals=None)
        return move, _Situation(call, notes, self)

    def permits(self, call: Call) -> bool:
        """Say whether a call may simply run."""
        gate = self._router.gate
        if call.effect is not Effect.READ and call.target not in self._notes:
            # Nothing was held on this target, so the router would have only the gate to ask.
            return gate.permits(gate.reads(call.move), call.stakes) is Effect.IRREVERSIBLE
        with self._lock:
            question = self._router.question(*self._look(call))
        return question is None or gate.permits(question.judged, call.stakes) is Effect.IRREVERSIBLE

    def decide(self, call: Call, fingerprint: str | None, only: Verdict | None = None) -> Plan:
        """Judge a call. With ``only``, any other verdict is not remembered."""
        with self._lock:
            self._look(call)
            notes = self._notes.setdefault(call.target, Notes(fingerprint))
            notes.held_at = time.monotonic()
            self._notes.move_to_end(call.target)
            if notes.fingerprint != fingerprint:
                notes.fingerprint, notes.tried = fingerprint, set()
            before = only and self._router.get_state()
            plan = self._router.decide(*self._look(call))
            if only and plan.verdict is not only:
                self._router.set_state(before)
            elif plan.verdict in (Verdict.ROUTE, Verdict.STAND_IN):
                notes.tried.add(plan.moves[-1].args["key"])
            return plan

    def would(self, call: Call) -> Verdict:
        """Return the verdict on a call that came first in its episode."""
        return (
            Router(self._router.gate).decide(call.move, _Situation(call, _NO_NOTES, self)).verdict
        )

    def learn(self, target: Hashable, finding: Hashable) -> None:
        """Take in evidence. Only what was not known before can lift a hold."""
        with self._lock:
            if notes := self._notes.get(target):
                notes.findings |= {finding}

    def renew(self, target: Hashable, key: Hashable = None) -> None:
        """Make one thing new again, as after its failure; or else the checks, as after a change."""
        if target not in self._notes:
            return
        with self._lock:
            if notes := self._notes.get(target):
                notes.tried -= {key} if key else {k for k in notes.tried if isinstance(k, int)}

    def deny(self, call: Call) -> None:
        """Remember a person's no, which no later confidence overrules."""
        with self._lock:
            if notes := self._notes.get(call.target):
                notes.denied.add(call.digest)
