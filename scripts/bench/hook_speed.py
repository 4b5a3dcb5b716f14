"""What the hooks and ``revgate run`` add to a read and to a local command, confinement included.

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

READ_ROUNDS, CONFINED_ROUNDS, LOCAL_ROUNDS = 101, 31, 7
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
            assert "permissionDecision" not in reply, reply
            ratios.append((times[0] / bare[0], times[1] / bare[1], 1000 * times[1]))
        clock, cpu, milliseconds = map(median, zip(*ratios, strict=True))
        print(f"a read, {event}: {clock:.2f}x a bare interpreter", end=" ")
        print(f"({cpu:.2f}x its CPU time, {milliseconds:.0f} ms)")


def as_a_host(root: Path, command: str) -> Times:
    """Both hooks, and between them the command as the first has left it."""
    before, reply = hook("PreToolUse", command, root)
    line = json.loads(reply)["hookSpecificOutput"]["updatedInput"]["command"] if reply else command
    steps = [before, timed(["bash", "-c", line])[0], hook("PostToolUse", command, root)[0]]
    return sum(step[0] for step in steps), sum(step[1] for step in steps)


def as_run(root: Path, command: str) -> Times:
    return timed([*REVGATE, "run", "--root", str(root), "--", command])[0]


def measure_confinement(folder: Path) -> None:
    roots = folder / "confined", folder / "free"
    for root, value in zip(roots, ("true", "false"), strict=True):
        root.mkdir()
        (root / "revgate.toml").write_text(f"[shell]\nconfine = {value}\n")
    for way in (as_run, as_a_host):
        for name, command in (("a read", "true"), ("a local command", "umask 022")):
            pairs = [[way(root, command) for root in roots] for _ in range(CONFINED_ROUNDS)]
            clock, cpu = (1000 * median(a[part] - b[part] for a, b in pairs) for part in (0, 1))
            print(f"confining {name}, {way.__name__}: {clock:+.0f} ms ({cpu:+.0f} ms of CPU)")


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
        measure_confinement(Path(folder))
        for files in sys.argv[1:] or (10_000, 100_000):
            measure_local(Path(folder, str(files)), int(files))


if __name__ == "__main__":
    main()
