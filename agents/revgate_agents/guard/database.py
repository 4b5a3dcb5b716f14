"""The store of holds and approvals as a SQLite file, which processes can share."""

from __future__ import annotations

import json
import math
import os
import sqlite3
import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from revgate_agents.confidence.signals import PastStep
from revgate_agents.guard.holds import HOLDS, Hold, Holds
from revgate_agents.guard.outcome import HeldCall
from revgate_agents.guard.receipt import STARTED, Receipt
from revgate_agents.guard.spelling import Keys
from revgate_effects.files.locks import LONGEST_WAIT, still_locked

VERSION = 2

_APPLICATION = int.from_bytes(b"rvgt")
_SCHEMA = """
CREATE TABLE entries (name TEXT, key TEXT, value TEXT, until REAL, UNIQUE (name, key));
CREATE INDEX entries_by_time ON entries (until);
CREATE TABLE steps (number INTEGER PRIMARY KEY, episode TEXT, step TEXT, until REAL);
CREATE INDEX steps_by_episode ON steps (episode);
CREATE INDEX steps_by_time ON steps (until)
"""
_STEPS = "steps"
_TYPES: dict[str, Any] = {HOLDS: Hold, STARTED: Receipt, _STEPS: PastStep}
"""The type of each table's values, where they are not plain data."""
_LONGEST_STEP = 4000


class SQLiteStore:
    """A ``Store`` in a file. It keeps an episode's last ``most_steps`` calls, without results."""

    is_empty = False  # Another process may write at any time.

    def __init__(self, path: str | os.PathLike[str], most_steps: int = 0) -> None:
        self._lock, self._path, self._most_steps = threading.RLock(), path, most_steps
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(
                path, timeout=LONGEST_WAIT, isolation_level=None, check_same_thread=False
            )
            with self.transaction():
                self._prepare(str(path))
        except sqlite3.Error as error:
            raise ValueError(f"{path} cannot hold approvals: {error}") from None

    def _prepare(self, source: str) -> None:
        [(application,)] = self._query("PRAGMA application_id")
        [(version,)] = self._query("PRAGMA user_version")
        is_new = not self._query("SELECT 1 FROM sqlite_master")
        if not is_new and application != _APPLICATION:
            raise ValueError(f"{source} is another database: approvals need a file of their own")
        if not is_new and version > VERSION:
            raise ValueError(
                f"{source} has approvals format version {version}, and this revgate reads up to "
                f"version {VERSION}: upgrade revgate"
            )
        if is_new or version < VERSION:
            marks = f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {VERSION}"
            for statement in (*_SCHEMA.split(";"), *marks):
                self._query(statement)
            if not is_new:
                self._upgrade()

    def _upgrade(self) -> None:
        """Move over the one table of version 1, which knew each call only by its exact hash."""
        holds = Holds(self)
        columns = "call, target, fingerprint, ticket, shown, state, until"
        for call, target, fingerprint, ticket, shown, state, until in self._query(
            f"SELECT {columns} FROM holds ORDER BY rowid"
        ):
            held, keys = HeldCall(**json.loads(shown)), Keys(call, target, ())
            holds.add(Hold(held, call, target, keys, fingerprint, until, state, ticket))
            if state == "denied":
                holds.forbid(call, "operator")
            elif state == "waiting":
                self.put("held in version 1", call, True, until - time.time())
            elif state in ("approved", "spent"):
                self.delete("denied", call)
        self.put("settings", "upgraded", True)
        self._query("DROP TABLE holds")

    def _query(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            try:
                return self._db.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise still_locked(self._path) from None
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._query("BEGIN IMMEDIATE")
                yield

    def get(self, table: str, key: Hashable, default: Any = None) -> Any:
        query = "SELECT value FROM entries WHERE name = ? AND key = ? AND until >= ?"
        rows = self._query(query, table, json.dumps(key), time.time())
        return _read(table, rows[0][0]) if rows else default

    def put(self, table: str, key: Hashable, value: Any, seconds: float | None = math.inf) -> None:
        row = table, json.dumps(key), _write(table, value)
        with self.transaction():
            self._query("DELETE FROM entries WHERE until < ?", time.time())
            if seconds is None:
                self._query("UPDATE entries SET value = ?3 WHERE name = ?1 AND key = ?2", *row)
            else:
                self._query(
                    "INSERT INTO entries VALUES (?1, ?2, ?3, ?4) "
                    "ON CONFLICT (name, key) DO UPDATE SET value = ?3, until = ?4",
                    *row,
                    time.time() + seconds,
                )

    def delete(self, table: str, key: Hashable) -> None:
        self._query("DELETE FROM entries WHERE name = ? AND key = ?", table, json.dumps(key))

    def values(self, table: str) -> list[Any]:
        query = "SELECT value FROM entries WHERE name = ? AND until >= ? ORDER BY rowid"
        return [_read(table, value) for (value,) in self._query(query, table, time.time())]

    def history(self, episode: str) -> Sequence[PastStep]:
        query = "SELECT step FROM steps WHERE episode = ? AND until >= ? ORDER BY number"
        return [_step(text) for (text,) in self._query(query, json.dumps(episode), time.time())]

    def append(self, episode: str, step: PastStep, seconds: float) -> None:
        name, now = json.dumps(episode), time.time()
        step = step._replace(observation=None)  # A result may hold a secret.
        if len(text := _write(_STEPS, step)) > _LONGEST_STEP:
            text = _write(_STEPS, step._replace(move=replace(step.move, args={})))
        with self.transaction():
            self._query("DELETE FROM steps WHERE until < ?", now)
            self._query("INSERT INTO steps (episode, step) VALUES (?, ?)", name, text)
            self._query("UPDATE steps SET until = ? WHERE episode = ?", now + seconds, name)
            self._query(
                "DELETE FROM steps WHERE number IN (SELECT number FROM steps WHERE episode = ? "
                "ORDER BY number DESC LIMIT -1 OFFSET ?)",
                name,
                self._most_steps,
            )


@lru_cache(1000)
def _step(text: str) -> Any:
    """Parse a stored step. This is cached, since each change reads the whole history again."""
    return _read(_STEPS, text)


def _write(table: str, value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value) if table in _TYPES else value)


def _read(table: str, text: str) -> Any:
    value = json.loads(text)
    return msgspec.convert(value, _TYPES[table]) if table in _TYPES else value
