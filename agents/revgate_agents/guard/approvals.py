"""Held calls and their approvals, in SQLite, so that processes can share them."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from revgate_agents.guard.arguments import digest
from revgate_agents.guard.declaration import Call
from revgate_agents.guard.outcome import HeldCall

VERSION = 1
KEPT_SECONDS = 7 * 24 * 3600.0

_APPLICATION = int.from_bytes(b"rvgt")
_SCHEMA = """
CREATE TABLE holds (
    id TEXT PRIMARY KEY, call TEXT, target TEXT, fingerprint TEXT, ticket TEXT, shown TEXT,
    state TEXT, until REAL
);
CREATE INDEX by_call ON holds (call);
CREATE INDEX by_target ON holds (target);
CREATE INDEX by_time ON holds (until)
"""
_OPEN = "state IN ('waiting', 'approved')"
_ENDS = {
    "spent": "has run already",
    "void": "is void: its target has changed",
    "denied": "was denied",
}


class Approvals:
    """A hold is waiting, approved, spent, void or denied. Arguments are kept only as a hash."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._lock = threading.Lock()
        self.in_use = path is not None
        """False while there can be no hold at all, which saves a permitted call the query."""
        if path is not None:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(
                path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            with self._transaction() as db:
                self._prepare(db, str(path))
        except sqlite3.Error as error:
            raise ValueError(f"{path} cannot hold approvals: {error}") from None

    @staticmethod
    def _prepare(db: sqlite3.Connection, source: str) -> None:
        [application], [version] = (
            db.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
        )
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            marks = f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {VERSION}"
            for statement in (*_SCHEMA.split(";"), *marks):
                db.execute(statement)
        elif application != _APPLICATION:
            raise ValueError(f"{source} is another database: approvals need a file of their own")
        elif version > VERSION:
            raise ValueError(
                f"{source} has approvals format version {version}, and this revgate reads up to "
                f"version {VERSION}: upgrade revgate"
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def hold(self, call: Call, fingerprint: str | None) -> None:
        self.in_use = True
        shown, now = json.dumps(asdict(call.shown)), time.time()
        row = call.id, call.digest, digest(call.target), fingerprint, call.ticket, shown
        with self._transaction() as db:
            db.execute("DELETE FROM holds WHERE until < ?", [now - KEPT_SECONDS])
            db.execute(
                "INSERT INTO holds VALUES (?,?,?,?,?,?,'waiting',?)", [*row, now + KEPT_SECONDS]
            )

    def pending(self) -> list[HeldCall]:
        """Return the latest hold of each call that waits, oldest first."""
        with self._lock:
            rows = self._db.execute(
                f"SELECT shown, max(rowid) AS latest FROM holds WHERE {_OPEN} AND until > ? "
                "GROUP BY call HAVING sum(state = 'approved') = 0 ORDER BY latest",
                [time.time()],
            ).fetchall()
        return [HeldCall(**json.loads(shown)) for shown, _ in rows]

    def find(self, call: Call) -> HeldCall | None:
        """Return the hold that was made for this call under its ticket."""
        query = "SELECT shown FROM holds WHERE call = ? AND ticket = ? ORDER BY rowid"
        with self._lock:
            row = self._db.execute(query, [call.digest, call.ticket]).fetchone()
        return HeldCall(**json.loads(row[0])) if row else None

    def settle(self, hold: str, seconds: float | None) -> None:
        """Approve a hold for some seconds, or with None deny every hold of the same call."""
        with self._transaction() as db:
            row = db.execute("SELECT state, until, call FROM holds WHERE id = ?", [hold]).fetchone()
            if row is None:
                raise ValueError(f"no call is held under the id {hold!r}")
            if row[0] in _ENDS or (row[0] == "waiting" and row[1] < time.time()):
                raise ValueError(f"call {hold} {_ENDS.get(row[0], 'has waited too long')}")
            if seconds is None:
                db.execute(f"UPDATE holds SET state = 'denied' WHERE call = ? AND {_OPEN}", row[2:])
            else:
                approval = [time.time() + seconds, hold]
                db.execute("UPDATE holds SET state = 'approved', until = ? WHERE id = ?", approval)

    def claim(self, call: Call, fingerprint: str | None) -> tuple[bool, str]:
        """Use up an approval of this call. Return whether there was one, or else why it lapsed."""
        query = "SELECT until, fingerprint FROM holds WHERE call = ? AND state = 'approved'"
        with self._transaction() as db:
            rows = db.execute(query, [call.digest]).fetchall()
            if not rows:
                return False, ""
            current = [until for until, then in rows if then == fingerprint]
            valid = any(until > time.time() for until in current)
            end = ["spent" if valid else "void", call.digest]
            db.execute(f"UPDATE holds SET state = ? WHERE call = ? AND {_OPEN}", end)
        return (
            valid,
            "Its approval has expired."
            if current
            else "Its approval is void: the target has changed.",
        )

    def close(self, call: Call, runs_itself: bool) -> None:
        """End the holds of a call that is about to make a change, and all others on its target."""
        where = f"WHERE (call = ?1 OR target = ?2) AND {_OPEN}"
        keys = [call.digest, None if call.target is None else digest(call.target)]
        with self._lock:
            if self._db.execute(f"SELECT 1 FROM holds {where} LIMIT 1", keys).fetchall():
                state = f"CASE WHEN call = ?1 AND {runs_itself:d} THEN 'spent' ELSE 'void' END"
                self._db.execute(f"UPDATE holds SET state = {state} {where}", keys)
