"""Held calls, and a person's answers to them. Arguments are stored only hashed or redacted.

An approval matches the exact arguments. A denial also matches equivalent ones.

A *ticket* is a caller's own name for one call, such as a framework's tool call id. A *batch* names
the model's message that the call came in.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from revgate_agents.gate.store import MemoryStore, Store
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.call import Attempt
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.spelling import NO_TARGET, Keys

KEPT_SECONDS = 7 * 24 * 3600.0

HOLDS = "holds"

State = Literal["waiting", "approved", "denied", "spent", "void", "expired"]

_ENDS = {
    "spent": "has run already",
    "void": "is void: its target has changed",
    "denied": "was denied",
    "expired": "was approved, but the approval has expired",
}


@dataclass(frozen=True)
class Hold:
    """One held attempt at a call."""

    shown: HeldCall
    call: str
    """The hash of the tool and its exact arguments. An approval matches this."""
    target: str
    """The hash of exactly this target."""
    keys: Keys
    """The hashes that equivalent calls share. A denial matches these."""
    fingerprint: str | None
    until: float
    """When it stops waiting, or when its approval expires."""
    state: State = "waiting"
    ticket: str | None = None
    batch: str | None = None
    transferable: bool = True
    """Whether an approval also serves the same call under another ticket."""
    after_denial: bool = False
    """True for a new attempt at a call that a person has denied. Its approval lifts the denial."""
    listed: bool = True
    """Whether it is among the pending calls."""
    approval_seconds: float = 3600.0
    """How long an approval lasts, which is a setting of the guard that made the hold."""
    waives_snapshot: bool = False
    """It is held because no snapshot could be made, so an approval lets it run without one."""

    @property
    def id(self) -> str:
        return self.shown.id

    @property
    def is_open(self) -> bool:
        return self.state not in _ENDS

    def is_on_target_of(self, call: Attempt) -> bool:
        """Say whether a call has this hold's target.

        Calls with equal arguments differ in that only if it comes from ``self`` or the context.
        """
        return (call.receiver is None and not call.context) or self.target == digest(call.target)

    @property
    def ending(self) -> str:
        """Why it can no longer be answered, or an empty text if it can."""
        too_long = self.state == "waiting" and self.until < time.time()
        return "has waited too long" if too_long else _ENDS.get(self.state, "")


class Holds:
    """The holds in a store. Extra tables index them by call, target and ticket."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._receivers = MemoryStore()
        """The object of each open hold on a method, which only this process can know."""

    def get(self, hold: str) -> Hold | None:
        """Return the hold that has this id."""
        found: Hold | None = self._store.get(HOLDS, hold)
        return found

    def of(self, call: Attempt) -> list[Hold]:
        """Return every hold of exactly this call, oldest first."""
        with self._store.transaction():
            return [hold for name in self._digests(call) for hold in self._indexed(f"of {name}")]

    def own(self, call: Attempt) -> Hold | None:
        """Return the hold that was put to a person under this call's ticket."""
        if call.ticket is None:
            return None
        return self.get(self._store.get("tickets", (call.ticket, call.digest), ""))

    def ids(self) -> list[str]:
        """Return the id of every hold that is still kept, open or not."""
        with self._store.transaction():
            return [hold.id for hold in self._store.values(HOLDS)]

    def waiting(self) -> list[Hold]:
        """Return every hold that a person has yet to answer, oldest first."""
        return [hold for hold in self._live() if hold.state == "waiting" and hold.listed]

    def pending(self) -> list[HeldCall]:
        """Return the latest hold of each call that waits, oldest first."""
        latest: dict[Any, Hold] = {}
        approved = set()
        for hold in self._live():
            same = hold.id if hold.batch else (hold.call, hold.target)
            if hold.state == "approved":
                approved.add(same)
            elif hold.listed:
                latest.pop(same, None)
                latest[same] = hold
        return [hold.shown for same, hold in latest.items() if same not in approved]

    def _live(self) -> list[Hold]:
        with self._store.transaction():
            return [h for h in self._store.values(HOLDS) if h.is_open and h.until > time.time()]

    def add(self, hold: Hold, receiver: Any = None, for_person: bool = True) -> None:
        """Store a new hold.

        ``receiver`` is a held method's object. With ``for_person``, the hold's ticket can from now
        on run only by this hold's approval.
        """
        with self._store.transaction():
            self._store.put(f"of {hold.call}", hold.id, hold.id, 2 * KEPT_SECONDS)
            if for_person and hold.ticket is not None:
                self._store.put("tickets", (hold.ticket, hold.call), hold.id, 2 * KEPT_SECONDS)
            self._save(hold)
            if receiver is not None:
                self._receivers.put(HOLDS, hold.id, receiver, 2 * KEPT_SECONDS)

    def _save(self, hold: Hold) -> None:
        """Write a hold, and update the indexes for its state."""
        seconds = max(hold.until - time.time(), 0) + KEPT_SECONDS
        self._store.put(HOLDS, hold.id, hold, seconds)
        if not hold.is_open:
            self._receivers.delete(HOLDS, hold.id)
        indexes = {
            f"open like {hold.keys.call}": hold.is_open,
            f"open on {hold.keys.target}": hold.is_open and hold.keys.target != NO_TARGET,
            f"approved {hold.call}": hold.state == "approved",
        }
        for index, belongs in indexes.items():
            if belongs:
                self._store.put(index, hold.id, hold.id, seconds)
            else:
                self._store.delete(index, hold.id)

    def _indexed(self, index: str) -> Iterator[Hold]:
        return filter(None, map(self.get, self._store.values(index)))

    def _digests(self, call: Attempt) -> list[str]:
        """Return the hashes that a call may be stored under. Version 1 also hashed ``self``."""
        if call.receiver is not None and self._store.get("settings", "upgraded"):
            return [call.digest, call.digest_with_receiver()]
        return [call.digest]

    def require(self, hold: str) -> Hold:
        """Return the hold that has this id, or raise ``ValueError``."""
        if (found := self.get(hold)) is None:
            raise ValueError(f"no call is held under the id {hold!r}")
        return found

    def approve(self, hold: str, seconds: float, *, only_its_ticket: bool = False) -> None:
        """Let a held call run once within some seconds."""
        with self._store.transaction():
            found = self.require(hold)
            if found.ending:
                raise ValueError(f"call {hold} {found.ending}")
            shared = found.transferable and not (only_its_ticket and found.ticket)
            until = time.time() + seconds
            self._save(replace(found, state="approved", until=until, transferable=shared))

    def deny(self, hold: str, *, only_its_ticket: bool = False) -> None:
        """Deny a hold and all equivalent ones. From then on the call needs an approval."""
        with self._store.transaction():
            found = self.require(hold)
            if found.state in ("spent", "denied"):  # An expired or void one may still be denied.
                raise ValueError(f"call {hold} {found.ending}")
            for other in [found, *self._indexed(f"open like {found.keys.call}")]:
                if other.id == hold or not (only_its_ticket and other.ticket):
                    self._save(replace(other, state="denied"))
            self.forbid(found.keys.call, "operator")

    def forbid(self, key: str, by: Literal["operator", "ask"]) -> None:
        """Remember that a person denied a call, until a person approves it."""
        with self._store.transaction():
            self._store.put("denied", key, by)

    def denied_by(self, call: Attempt, keys: Keys) -> str | None:
        """Return "operator" or "ask" for how a person denied this call, or None if nobody has."""
        answers = (self._store.get("denied", key) for key in (keys.call, *self._digests(call)))
        return next(filter(None, answers), None)

    def lift_denial(self, call: Attempt, keys: Keys) -> None:
        with self._store.transaction():
            for key in (keys.call, *self._digests(call)):
                self._store.delete("denied", key)

    def held_before_upgrade(self, call: Attempt) -> bool:
        """Say whether a call was waiting in a file of version 1, which kept no evidence."""
        return any(self._store.get("held in version 1", key) for key in self._digests(call))

    def approvals(self, call: Attempt) -> list[Hold]:
        """Return the approvals that a call may use. If its ticket has a hold, only that counts."""
        if own := self.own(call):
            return [own] if own.state == "approved" else []
        return [
            hold
            for name in self._digests(call)
            for hold in self._indexed(f"approved {name}")
            if (hold.transferable or hold.ticket == call.ticket)
            and hold.is_on_target_of(call)
            and not self._is_for_another_object(hold, call)
        ]

    def _is_for_another_object(self, hold: Hold, call: Attempt) -> bool:
        held = self._receivers.get(HOLDS, hold.id, call.receiver)
        return held is not call.receiver and digest(held) != digest(call.receiver)

    def claim(self, call: Attempt, fingerprint: str | None) -> tuple[Hold | None, str]:
        """Use up an approval of this call and return it, or else None and why one has lapsed."""
        lapse = ""
        for hold in self.approvals(call):
            if hold.fingerprint != fingerprint:
                lapse = "Its approval is void: the target has changed."
                self._save(replace(hold, state="void"))
            elif hold.until <= time.time():
                lapse = "Its approval has expired."
                self._save(replace(hold, state="expired"))
            else:
                self._save(replace(hold, state="spent"))
                return hold, ""
        return None, lapse

    def close(self, call: Attempt, keys: Keys, runs_itself: bool) -> None:
        """Close the holds of a call that is about to make a change, and void others on its target.

        Holds from the same message stay open, since a framework still waits for their answers.
        ``runs_itself`` is False if a stand-in runs in the call's place.
        """
        with self._store.transaction():
            for key in {keys.call, call.digest}:
                for hold in list(self._indexed(f"open like {key}")):
                    if hold.batch is None and hold.is_on_target_of(call):
                        spent = runs_itself and hold.call == call.digest
                        self._save(replace(hold, state="spent" if spent else "void"))
            for key in {keys.target, digest(call.target)}:
                for hold in list(self._indexed(f"open on {key}")):
                    if hold.batch is None or hold.batch != call.batch:
                        self._save(replace(hold, state="void"))
