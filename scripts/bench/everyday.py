"""Everyday commands on three real projects: false losses, holds, and planted losses.

It fetches the projects with pip and npm, and needs git, make, gcc, ruff, mypy and pytest.
Each command also runs unguarded in a second copy, to see whether the guard has broken it.

Usage: python -m bench.everyday [PROJECT ...]
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from revgate_agents.shell import ShellGuard

PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
AGE = "git ls-files -zoi --exclude-standard -- . ':!node_modules' | xargs -0r touch -hcd yesterday"


def bash(folder: Path, line: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", "-c", line], cwd=folder, check=check, text=True, capture_output=True, input=""
    )


def fetch(project: dict[str, str], top: Path) -> Path:
    """Unpack a project into a new repository, and return its root."""
    bash(top, f"{project['fetch']} && mkdir package && tar xf *gz -C package --strip-components 1")
    root = (top / "package" / project.get("folder", "")).rename(top / "guarded")
    (root / ".gitignore").write_text("\n".join(project["ignore"].split()) + "\n")
    bash(root, project.get("prepare", "true"))
    bash(root, "git init -qb main && git add . && git commit -qm 'As released'")
    return root


def play(name: str, top: Path) -> Counter[str]:
    project, counts = PLAN["projects"][name], Counter[str]()
    root = fetch(project, top)
    twin, guard = shutil.copytree(root, top / "unguarded", symlinks=True), ShellGuard(root)

    def count(what: str, happened: object, detail: str) -> None:
        counts[what] += bool(happened)
        if happened:
            print(f"{name}: {what}: {detail}", flush=True)

    lines = (project["commands"] + PLAN["shared"]).format(**project).splitlines()
    for line in lines:
        if line == "age" or line.startswith("person: "):
            for folder in (root, twin):
                bash(folder, AGE if line == "age" else line.removeprefix("person: "))
        elif planted := re.fullmatch(r"lose (?:`(.+?)`|(\S+)): (.+)", line):
            look = planted[1] or f"cat {planted[2]}"
            before, report = bash(root, look).stdout, guard.run(planted[3])
            if bash(root, look, check=False).stdout == before and not report.held:
                raise RuntimeError(f"nothing was destroyed by: {line}")
            counts["planted"] += 1
            is_told = Path(planted[2] or ".git").name in report.message and report.loss
            count("untold", not is_told, f"{line}\n{report.message}")
            guard.run("revgate undo")
            count("not undone", bash(root, look, check=False).stdout != before, line)
        else:
            report, expected = guard.run(line), bash(twin, line, check=False).returncode
            counts["routine"] += 1
            counts["failed unguarded"] += bool(expected)
            count("false loss", report.loss or report.earlier, f"{line}\n{report.message}")
            count("held", report.held, f"{line}\n{report.message}")
            is_broken = not report.held and (report.stopped or report.exit_code != expected)
            count("broken", is_broken, f"{line}\n{str(report)[-400:]}")
            if report.held:  # The commands after it depend on it.
                bash(root, line, check=False)
    return counts


def main(names: list[str]) -> None:
    os.environ["PATH"] = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "Bench", f"GIT_{role}_EMAIL": "bench@example.invalid"}
    total = Counter[str]()
    for name in names:
        # A confined command may write anywhere in the temporary folder, so that is avoided.
        with tempfile.TemporaryDirectory(prefix="revgate-bench-", dir=Path.home()) as top:
            os.environ["REVGATE_STATE"] = f"{top}/state"
            total.update(play(name, Path(top)))
    routine, planted = total["routine"], total["planted"]
    print(f"{routine} routine commands, of which {total['failed unguarded']} fail unguarded too")
    for what in ("false loss", "held", "broken"):
        print(f"  {what}: {total[what]} ({total[what] / routine:.1%})")
    told, undone = planted - total["untold"], planted - total["not undone"]
    print(f"{planted} planted losses: {told} told, {undone} undone")


if __name__ == "__main__":
    main(sys.argv[1:] or list(PLAN["projects"]))
