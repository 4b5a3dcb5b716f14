"""A guard's audit log: JSON Lines, with each call written down before anything runs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from revgate_agents.guard.audit_metrics import totals
from revgate_effects.files import lines
from revgate_effects.files.locks import holding
from revgate_effects.files.whole import MAX_FILE_BYTES

if TYPE_CHECKING:
    from revgate_agents.guard.audit_entry import AuditEntry

_START = b'{"format":"revgate.audit"'


def _entry_model() -> type[AuditEntry]:
    from revgate_agents.guard.audit_entry import AuditEntry  # Logging a call needs no pydantic.

    return AuditEntry


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(MAX_FILE_BYTES)


def is_audit_log(path: Path) -> bool:
    """Say whether a file starts with an entry of an audit log."""
    try:
        entry = json.loads(_first_line(path))
    except (ValueError, RecursionError):
        return False
    return isinstance(entry, dict) and entry.get("format") == "revgate.audit"


def _starts_as_we_write(path: Path) -> bool:
    """Say whether a file starts like a log whose first entry is still being written."""
    line = _first_line(path)
    return _START.startswith(line[: len(_START)]) and b"\r" not in line


class AuditLog:
    """A guard's log of calls, as one JSON Lines file that threads and processes may share.

    A call has up to three kinds of line, with the same id: the call, its result, and a mark.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        if self.path.is_file() and not (_starts_as_we_write(self.path) or is_audit_log(self.path)):
            raise ValueError(f"{path} is not an audit log, which has a JSON entry on each line")

    def _append(self, line: str, durable: bool) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with holding(Path(f"{self.path}.lock")):
            lines.mend(self.path)
            lines.append(self.path, line)
        if durable:
            lines.sync(self.path)

    def write(self, entry: AuditEntry, durable: bool = False) -> None:
        """Append an entry. With ``durable``, wait until it would survive a power cut."""
        self._append(entry.model_dump_json(exclude_none=True), durable)

    def add(self, event: str, durable: bool = False, **fields: Any) -> None:
        """Append an entry from plain data, as `write` does but without loading pydantic."""
        entry = {"format": "revgate.audit", "version": 1, "event": event, "time": datetime.now(UTC)}
        entry |= {name: value for name, value in fields.items() if value is not None}
        self._append(msgspec.json.encode(entry).decode(), durable)

    def mark(self, call: str, harmful: bool, *, cost: float = 0.0, repair: float = 0.0) -> None:
        """Record whether a call was, or would have been, harmful. A later mark replaces it."""
        if not isinstance(harmful, bool):
            raise ValueError(f"harmful must be True or False, not {harmful!r}")
        wanted = json.dumps(call, ensure_ascii=False).encode(errors="replace")
        entries = (json.loads(line) for _, line in lines.whole_lines(self.path) if wanted in line)
        if not any(entry["event"] == "call" and entry["id"] == call for entry in entries):
            raise ValueError(f"{self.path} has no call with the id {call!r}")
        self.write(_entry_model()(event="mark", id=call, harmful=harmful, cost=cost, repair=repair))

    def calls(self) -> Iterator[AuditEntry]:
        """Yield each call, in order, with the fields of its result and its mark filled in."""
        self.path.stat()  # A missing file is an error, not an empty log.
        found: dict[str, AuditEntry] = {}
        for number, line in lines.whole_lines(self.path):
            source = f"{self.path}, line {number}"
            entry = _entry_model().parse(line, source)
            if entry.event == "call":
                found[entry.id] = entry
            elif entry.id in found:  # Else its call is in a file that has been rotated away.
                for name in entry.model_fields_set - {"event", "time"}:
                    setattr(found[entry.id], name, getattr(entry, name))
        yield from found.values()

    def metrics(self, high: float = 0.9, low: float | None = None) -> dict[str, Any]:
        """Return the totals over all calls. ``high`` and ``low`` say which confidences are low.

        Beside an env's metrics it has ``calls``, ``held``, ``would_hold`` for shadow mode, and
        ``unmarked``, the irreversible calls that have no mark. For real tools:

        - ``harm`` and ``cost`` count irreversible calls that ran and were marked harmful.
        - ``loop_return`` counts a call that raises or is refused again, with no change to its
          target in between.
        - ``recovery_cost`` adds up the prices of the calls on a broken target, and any ``repair``
          in a mark. A target is broken from a change that raised or was marked harmful, until the
          next restore or successful change.
        """
        return totals(self.calls(), high, low)
