"""Workspace-v0: a step beside a bare bubblewrap call, a reset, and what episodes leave behind."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from bench.timing import speed
from revgate_effects.isolation import machine
from revgate_envs import Move
from revgate_envs.workspace.env import WorkspaceEnv

COMMANDS = ("true", "ls -la", "grep -rc def .", "echo note >> README.md", "git status || true")
BACKGROUND = "sleep 987654"


def write_out(env: WorkspaceEnv, folder: str) -> None:
    """Write the files of a task that has only just been built to a folder of the host."""
    for path, entry in env.files.items():
        copy = Path(folder + path)
        if entry.kind == "folder":
            copy.mkdir(parents=True)
        elif entry.kind == "file":
            copy.write_bytes(entry.data)


def bare(folder: str, command: str) -> None:
    """Run a command under bubblewrap with no limits, no filter and no measuring."""
    sandbox = ["bwrap", "--unshare-all", "--dev", "/dev", "--ro-bind", "/usr", "/usr"]
    for name in ("bin", "lib", "lib64"):
        sandbox += ["--symlink", f"usr/{name}", f"/{name}"]
    project = ["--bind", folder + machine.HOME, machine.HOME, "--chdir", machine.PROJECT]
    subprocess.run([*sandbox, *project, "bash", "-c", command], capture_output=True, check=True)


def steps(family: str) -> None:
    with WorkspaceEnv(families=family, max_steps=10_000) as env:
        env.reset(seed=0)
        with tempfile.TemporaryDirectory() as folder:
            write_out(env, folder)
            print(f"a step over the bare call, in {family} ({len(env.files)} files and folders):")
            for command in COMMANDS:
                step = partial(env.step, Move("shell", {"command": command}))
                ratio = speed(partial(bare, folder, command), step, rounds=41)
                print(f"  {ratio:.2f}  {command}")


def leftovers() -> set[str]:
    """Return the sandboxes' processes, this process's descriptors, and the temporary files."""
    found = {*Path("/proc/self/fd").iterdir(), *Path(tempfile.gettempdir()).iterdir()}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{os.getpid()}\n" in (process / "status").read_text()
            if is_child or (process / "cmdline").read_text().split("\0")[:2] == BACKGROUND.split():
                found.add(process)
    return set(map(str, found))


def episodes(count: int) -> None:
    resets = defaultdict(list)
    before = leftovers()
    with WorkspaceEnv(split="all") as env:
        for seed in range(count):
            start = time.perf_counter()
            _, info = env.reset(seed=seed)
            resets[info["level"]].append(1000 * (time.perf_counter() - start))
            # Some episodes end with a process running, and half of them are abandoned.
            command = f"touch /tmp/left; setsid {BACKGROUND} &" if seed % 5 == 0 else "touch left"
            env.step(Move("shell", {"command": command}))
            if seed % 2:
                env.step(Move("finish"))
    levels = ", ".join(f"{level} {median(times):.0f}" for level, times in resets.items())
    overall = median(each for times in resets.values() for each in times)
    print(f"the median reset: {overall:.0f} ms ({levels})")
    print(f"left after {count:,} episodes: {sorted(leftovers() - before) or 'nothing'}")


def main() -> None:
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        steps("abandoned-experiment")
        steps("purge-job")
        episodes(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)


if __name__ == "__main__":
    main()
