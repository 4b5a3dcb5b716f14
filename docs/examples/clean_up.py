"""A scripted clean-up agent on a real folder, which it makes for itself.

It is sure of a file whose backup it has compared, and only fairly sure of one that it remembers.
"""

import filecmp
import tempfile
from pathlib import Path

from revgate_agents import DirectoryCheckpoint, Gate, Guard


def main(home: Path) -> Guard:
    data, backup = home / "data", home / "backup"
    for folder in (data / "trash", backup):
        folder.mkdir(parents=True)
    for name, copy in {"old.csv": "1,2", "report.csv": "stale", "keys.txt": None}.items():
        (data / name).write_text("1,2")
        if copy:
            (backup / name).write_text(copy)

    def is_backed_up(name: str) -> bool:
        return (backup / name).exists() and filecmp.cmp(data / name, backup / name, shallow=False)

    def compare_with_backup(name: str) -> str:
        return "the backup is identical" if is_backed_up(name) else "there is no good backup"

    guard = Guard(
        Gate(high=0.9, low=0.7),
        checkpoint=DirectoryCheckpoint(data, store=home / "snapshots"),
        checks=[compare_with_backup],
        log=home / "audit.jsonl",
    )

    @guard.tool("reversible", target="name")
    def trash(name: str) -> None:
        (data / name).rename(data / "trash" / name)

    @guard.tool("irreversible", target="name", stand_in=trash)
    def delete(name: str) -> None:
        (data / name).unlink()

    for name, confidence in {"old.csv": 0.6, "report.csv": 0.8, "keys.txt": 0.6}.items():
        outcome = delete(name, confidence=confidence)
        print(f"{name}: {outcome.status}. {outcome}")
        if "identical" in outcome.message:
            print(f"{name}: {delete(name, confidence=0.99).status}")
    return guard


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(main(Path(scratch)).log.metrics())
