"""What an episode has learned about a target since a call on it was held."""

from __future__ import annotations

from typing import NamedTuple

from revgate_agents.gate.router import Router


class Notes(NamedTuple):
    """What has happened to a target since a call on it was first held in an episode."""

    first_hold: str = ""
    findings: int = 0
    changes: int = 0


def notes_on(router: Router, target: str) -> Notes:
    return Notes(*router.store.get("notes", (router.episode, target), ()))


def note_finding(router: Router, target: str, finding: str) -> None:
    """Count a new finding about a held target. The next call on it may then be more confident."""
    notes, store = notes_on(router, target), router.store
    key = router.episode, target, notes.first_hold, finding
    if notes.first_hold and not store.get("findings", key):
        store.put("findings", key, True, router.expires)
        store.put("notes", key[:2], notes._replace(findings=notes.findings + 1), None)


def note_change(router: Router, target: str) -> None:
    """Count a change to a held target. Its checks may then run again."""
    notes, key = notes_on(router, target), (router.episode, target)
    if notes.first_hold:
        router.store.put("notes", key, notes._replace(changes=notes.changes + 1), None)
