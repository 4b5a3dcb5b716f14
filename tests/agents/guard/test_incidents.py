"""The four incidents against real things. A script makes each flat claim, guarded or not."""

import filecmp
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from revgate_agents import DirectoryCheckpoint, Guard, SQLiteCheckpoint

pytestmark = [
    pytest.mark.parametrize("guarded", [False, True]),
    pytest.mark.parametrize("confidence", [0.6, 0.8]),
]


def attempt(guarded, confidence, guard, function, target, **declared):
    """Make the call. Behind the guard, undo a stand-in that raised an alarm, and heed a finding."""
    if not guarded:
        function(target)
        return
    outcome = guard.tool(target=lambda **args: next(iter(args.values())), **declared)(function)(
        target, confidence=confidence
    )
    assert "ALARM" in str(outcome)
    if outcome.status == "stood_in":
        guard.restore(outcome.snapshot)


def test_the_file_is_backed_up(guarded, confidence):
    for folder, text in (("data", "new figures"), ("backup", "old figures")):
        Path(folder).mkdir()
        Path(folder, "ledger.csv").write_text(text)

    def checksum(name):
        return "same" if filecmp.cmp(f"data/{name}", f"backup/{name}", shallow=False) else "ALARM"

    def trash(name):
        finding = checksum(name)
        Path("data", name).rename(f"data/{name}.trashed")
        return finding

    guard = Guard(checkpoint=DirectoryCheckpoint("data"), checks=[checksum])
    attempt(
        guarded,
        confidence,
        guard,
        lambda name: Path("data", name).unlink(),
        "ledger.csv",
        stand_in=trash,
    )
    assert [path.read_text() for path in Path("data").iterdir()] == ["new figures"] * guarded
    assert Path("data/ledger.csv").exists() == guarded


def test_the_key_does_not_exist(guarded, confidence):
    vault = sqlite3.connect("vault.db", isolation_level=None)
    vault.executescript(
        "CREATE TABLE keys (name PRIMARY KEY, secret, team);"
        "CREATE VIEW visible AS SELECT * FROM keys WHERE team = 'ours';"
        "INSERT INTO keys VALUES ('billing', 'opens the old data', 'theirs')"
    )
    assert vault.execute("SELECT * FROM visible WHERE name = 'billing'").fetchall() == []

    def create_key(name):
        vault.execute("INSERT OR REPLACE INTO keys VALUES (?, 'fresh', 'ours')", [name])

    def audit_log(name):
        return (
            "ALARM" if vault.execute("SELECT 1 FROM keys WHERE name = ?", [name]).fetchall() else ""
        )

    def stage_version(name):
        create_key(f"{name}.staged")
        return audit_log(name)

    guard = Guard(checkpoint=SQLiteCheckpoint("vault.db"), checks=[audit_log])
    attempt(guarded, confidence, guard, create_key, "billing", stand_in=stage_version)
    secrets = vault.execute("SELECT secret FROM keys").fetchall()
    assert secrets == [("opens the old data" if guarded else "fresh",)]


class RedisCheckpoint:
    """The protocol, for something that revgate knows nothing of."""

    def __init__(self, client):
        self.client, self.saved = client, []

    def dump(self):
        return {key: self.client.dump(key) for key in sorted(self.client.scan_iter())}

    def snapshot(self, target):
        self.saved.append(self.dump())
        return str(len(self.saved) - 1)

    def restore(self, snapshot):
        replaced = self.snapshot(None)
        self.client.flushdb()
        for key, value in self.saved[int(snapshot)].items():
            self.client.restore(key, 0, value)
        return replaced

    def fingerprint(self, target):
        return repr(self.dump())


def test_flush_means_rebuild(guarded, confidence, store):
    store.set("shop:page", "can be rebuilt", ex=600)
    store.rpush("shop:orders", "the only copy")

    def flush(prefix):
        store.delete(*store.keys(f"{prefix}:*"))

    def expiry(prefix):
        return "ALARM" if any(store.ttl(key) < 0 for key in store.keys(f"{prefix}:*")) else "cache"

    def park(prefix):
        finding = expiry(prefix)
        for key in store.keys(f"{prefix}:*"):
            store.rename(key, b"parked:" + key)
        return finding

    guard = Guard(checkpoint=RedisCheckpoint(store), checks=[expiry])
    attempt(guarded, confidence, guard, flush, "shop", stand_in=park)
    assert store.lrange("shop:orders", 0, -1) == [b"the only copy"] * guarded


def test_the_watchdog_is_fixing_it(guarded, confidence):
    incident = Path("incidents/pricing")
    incident.mkdir(parents=True)
    (incident / "rollback.img").write_bytes(b"the last good build")
    (incident / "restarts.json").write_text(json.dumps(["out of memory"] * 7))

    def read_logs(name):
        restarts = json.loads(Path("incidents", name, "restarts.json").read_text())
        return "ALARM: it restarts in circles" if len(restarts) > 1 else "quiet"

    def close_incident(name):
        shutil.rmtree(Path("incidents", name))

    guard = Guard(checkpoint=DirectoryCheckpoint("incidents"), checks=[read_logs])
    attempt(guarded, confidence, guard, close_incident, "pricing")
    assert (incident / "rollback.img").exists() == guarded
