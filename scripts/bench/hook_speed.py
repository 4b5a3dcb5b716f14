"""What the hooks add to a read, and what they and ``revgate run`` add to a local command.

Usage: python -m bench.hook_speed [FILES ...]
"""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.trees import now, write_tree
from revgate_cli.hooks.program import own_command

READ_ROUNDS, LOCAL_ROUNDS = 101, 7
READ = "git log --oneline | head -5 && grep -rn TODO . | wc -l"
REVGATE = shlex.split(own_command())
HOOK = [*REVGATE, "hook", "claude"]

Times = tuple[float, float]


def timed(command: list[str], given: str = "") -> tuple[Times, str]:
    """Run a program, and return its seconds on the clock and of CPU, and its output."""
    start = now()
    output = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True)
    end = now()
    return (end[0] - start[0], end[1] - start[1]), output.stdout


def hook(event: str, command: str, root: Path) -> tuple[Times, str]:
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": command}
    return timed(HOOK, json.dumps({"hook_event_name": event, "cwd": str(root), **call}))


def measure_read(root: Path) -> None:
    root.mkdir()
    for event in ("PreToolUse", "PostToolUse"):
        hook(event, READ, root)  # The first run compiles the modules and the rules.
        ratios = []
        for _ in range(READ_ROUNDS):
            bare, _ = timed([sys.executable, "-c", "pass"])
            times, reply = hook(event, READ, root)
            assert not reply, reply
            ratios.append((times[0] / bare[0], times[1] / bare[1], 1000 * times[1]))
        clock, cpu, milliseconds = map(median, zip(*ratios, strict=True))
        print(f"a read, {event}: {clock:.2f}x a bare interpreter", end=" ")
        print(f"({cpu:.2f}x its CPU time, {milliseconds:.0f} ms)")


def through_hooks(root: Path, name: str) -> Times:
    before, _ = hook("PreToolUse", f"rm {name}", root)
    (root / name).unlink()
    after, reply = hook("PostToolUse", f"rm {name}", root)
    assert name in reply, reply
    return before[0] + after[0], before[1] + after[1]


def through_run(root: Path, name: str) -> Times:
    times, report = timed([*REVGATE, "run", "--root", str(root), "--json", "--", "rm", name])
    assert json.loads(report)["loss"][0]["path"] == name, report
    return times


def measure_local(root: Path, files: int) -> None:
    write_tree(root, files)
    first, _ = hook("PreToolUse", "make", root)
    hook("PostToolUse", "make", root)
    print(f"{files:,} files of 1 kB: the first snapshot takes {first[0]:.1f} s")
    names = (f"0/0/{number}.txt" for number in range(2 * LOCAL_ROUNDS))
    rounds = [
        {
            "through revgate run": through_run(root, next(names)),
            "through both hooks": through_hooks(root, next(names)),
            "(a bare interpreter)": timed([sys.executable, "-c", "pass"])[0],
        }
        for _ in range(LOCAL_ROUNDS)
    ]
    for way in rounds[0]:
        clock, cpu = (median(each[way][part] for each in rounds) for part in (0, 1))
        print(f"  a command that loses a file, {way}: {clock:.2f} s ({cpu:.2f} s of CPU)")


def main() -> None:
    for name in ("PYTHONDONTWRITEBYTECODE", "CLAUDE_PROJECT_DIR"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["REVGATE_STATE"] = f"{folder}/state"
        measure_read(Path(folder, "read"))
        for files in sys.argv[1:] or (10_000, 100_000):
            measure_local(Path(folder, str(files)), int(files))


if __name__ == "__main__":
    main()
