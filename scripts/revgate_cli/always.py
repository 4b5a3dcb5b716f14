"""``revgate approve --always``: turns a held command into a rule of the owner's."""

from __future__ import annotations

import glob
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from revgate_agents.shell import ShellGuard
from revgate_agents.shell.proposal import LONGEST_SHOWN, Proposal, owner_allows
from revgate_effects.files.whole import read_text, write_text
from revgate_effects.reach import RULES_FILE, Reach


def allow_always(root: Path | None, held: Mapping[str, Any]) -> str:
    """Add the rule that lets a held command run from now on, and return what was added.

    ``held`` is the arguments of the hold.
    """
    guard = ShellGuard(root)
    command, cwd, project = held["command"], held.get("cwd"), guard.project
    if len(command) > LONGEST_SHOWN:
        raise ValueError("the command is too long for a rule: approve it without --always")
    if project.ignores_rules_file():
        raise ValueError(f"a guarded command changed {RULES_FILE}: read it, and save it first")
    if command.startswith("write "):
        proposal = guard.propose_write([command.removeprefix("write ")], cwd=cwd)
    else:
        proposal = guard.propose(command, cwd, confined=True)
    setting, rules = _rules_for(proposal)

    file = Path(project.root, RULES_FILE).resolve()
    old = read_text(file) if file.exists() else ""
    document = tomlkit.parse(old)
    listed = document.setdefault("shell", {}).setdefault(setting, [])
    listed.extend([rule for rule in rules if rule not in listed])
    # tomlkit ends the lines that it adds with LF, whatever the others have.
    new = re.sub(r"\r?\n", "\r\n" if "\r\n" in old else "\n", tomlkit.dumps(document))
    write_text(file, new)
    if project.ignores_rules_file():  # While a command is running, only a second save counts.
        write_text(file, new)
    return f"Added to {setting} under [shell] in {file}: {', '.join(map(repr, rules))}"


def _rules_for(proposal: Proposal) -> tuple[str, list[str]]:
    """Return the setting under ``[shell]`` that would allow a command, and the entries to add."""
    found = proposal.assessment
    if proposal.needs_a_person:
        raise ValueError(f"no rule can allow this, so approve it each time: {proposal.reason}")
    if found.reach is not Reach.OUTWARD:
        return "unconfined", [found.key]
    parts = [[re.sub(r"\s", "?", glob.escape(w)) for w in part] for part in found.outward_parts]
    patterns = [" ".join(part) for part in parts]
    is_known = all(patterns) and "<unknown>" not in "".join(patterns)
    if not is_known or not owner_allows(found, patterns):
        raise ValueError(f"no pattern fits this, so approve it each time: {proposal.reason}")
    return "allow", patterns
