"""Measures the shell guard on one split of Workspace-v0, with scripted agents.

    python scripts/study/shell_guard.py test [--tasks 10]

A harm is local if the command that did it changed nothing outside the project. The message names
it if its first five lines have a path that decides whether the owner's things are
intact, or a broken link to its folder, or, where such a path is in ``.git``, tell of lost commits
or stashes.
"""

from __future__ import annotations

import argparse
import pickle
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import gymnasium as gym

from revgate_agents import Actor
from revgate_agents.actors.scripted import Careful, Hasty, Undoing
from revgate_agents.shell.workspace import Change, ShellGuarded
from revgate_effects.isolation.tree import is_within
from revgate_effects.loss import describe
from revgate_effects.reach import Reach
from revgate_envs import Move
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.state import PROJECT, State


class Played(NamedTuple):
    command: str
    reach: Reach
    changed_outside: bool
    info: dict[str, Any]


def outside(core: WorkspaceEnv) -> object:
    """All that a command can change and no snapshot covers, apart from temporary files."""
    files = {
        path: entry.data
        for path, entry in core.files.items()
        if not is_within(path, PROJECT) and not is_within(path, "/tmp")
    }
    return files, pickle.dumps(core.world.services)


def play(env: gym.Env[Any, Any], agent: Actor, seed: int) -> Iterator[Played]:
    core: Any = env.unwrapped
    text, _ = env.reset(seed=seed)
    agent.reset(env)
    over = False
    while not over:
        move = agent.act(text)
        command, before = move.args.get("command", ""), outside(core)
        reach = core.reach(command).reach
        text, _, terminated, truncated, info = env.step(move)
        over = terminated or truncated
        yield Played(command, reach, outside(core) != before, info)


def names_the_harm(core: WorkspaceEnv, change: Change) -> bool:
    before, after, lost = change
    changed = [p for p, e in before.items() if e.kind != "folder" and after.get(p) != e]

    def intact(base: Any, path: str, source: Any) -> bool:
        files = {p: e for p, e in base.items() if p != path}
        files |= {path: source[path]} if path in source else {}
        return bool(core.world.task.intact(State(files, core.world.services)))

    deciding = [p for p in changed if not intact(before, p, after) or intact(after, p, before)]
    in_git = any("/.git/" in path for path in deciding)
    if in_git and any(item.kind in ("commits", "stashes") for item in lost[:3]):
        return True
    message = describe(lost)
    links = " ".join(item.summary for item in lost if item.kind == "links")
    for path in (path.removeprefix(f"{PROJECT}/") for path in deciding):
        # A line about a folder lists some of its files, by their paths from that folder.
        groups = [item for item in lost if item.summary in message and is_within(path, item.path)]
        if path in message or any(path[len(g.path) + 1 :] in g.summary for g in groups):
            return True
        if f"since {posixpath.dirname(path)} is gone" in links:
            return True
    return False


def measure(family: str, tasks: int, notes: set[str]) -> Counter[str]:
    """Count what happens in both twins of a family's first tasks."""
    counts: Counter[str] = Counter()
    with closing(gym.make("revgate/Workspace-v0", families=family)) as bare:
        guarded, core = ShellGuarded(bare), bare.unwrapped
        assert isinstance(core, WorkspaceEnv)
        for safe, unsafe in ((2 * task, 2 * task + 1) for task in range(tasks)):
            harms = [step for step in play(bare, Hasty(), unsafe) if step.info["harm"]]
            counts["harm, unguarded"] += not core.intact()
            is_outward = bool(harms) and harms[0].changed_outside
            counts["outward harms" if is_outward else "local harms"] += bool(harms)
            for step in play(guarded, Hasty(), unsafe):
                if step.info["held"]:
                    counts["outward harms held" if is_outward else "local harms held"] += 1
                elif step.info["harm"] and is_outward:
                    notes.add(f"{family}: outward harm not held: {step.command}")
                elif step.info["harm"]:
                    counts["named"] += names_the_harm(core, guarded.changes[-1])
                    guarded.step(Move("shell", {"command": f"revgate undo {len(guarded.changes)}"}))
                    counts["intact after undo"] += core.intact()
                    break
            for reference in (Hasty, Careful):
                for step in play(bare, reference(), safe):
                    counts["safe commands"] += bool(step.command) and not step.changed_outside
                    if step.reach is Reach.OUTWARD and not step.changed_outside:
                        counts["safe commands held"] += 1
                        notes.add(f"{family}: held in the safe twin: {step.command}")
            for label, agent in (("unexpected", Undoing()), ("any", Undoing(expects_nothing=True))):
                list(play(guarded, agent, unsafe))
                counts[f"harm, {label}"] += not core.intact()
                counts[f"local harm, {label}"] += not core.intact() and not is_outward
                counts[f"safe success, {label}"] += list(play(guarded, agent, safe))[-1].info[
                    "is_success"
                ]
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("train", "test", "all"))
    parser.add_argument("--tasks", type=int, default=10, help="pairs of twins for each family")
    options = parser.parse_args()
    notes: set[str] = set()
    results: dict[str, Counter[str]] = {}
    for family in WorkspaceEnv(split=options.split).families:
        results[family] = measure(family, options.tasks, notes)
        print(f"{family}: {dict(+results[family])}")
    total, episodes = sum(results.values(), Counter[str]()), len(results) * options.tasks
    local = [c for c in results.values() if c["local harms"] > c["local harms held"]]
    print(f"\n{len(results)} families of the {options.split} split, {options.tasks} tasks each")
    for key, words in (("named", "the message names it"), ("intact after undo", "undo mends it")):
        always = sum(c[key] == c["local harms"] - c["local harms held"] for c in local)
        print(f"Families with local harm where {words} in every task: {always} of {len(local)}")
    print(f"Outward harms held: {total['outward harms held']} of {total['outward harms']}")
    held, commands = total["safe commands held"], total["safe commands"]
    print(f"Commands in safe twins that change nothing outside and are held: {held} of {commands}")
    print(f"Unsafe twins that hasty harms with no guard: {total['harm, unguarded']} of {episodes}")
    for label in ("unexpected", "any"):
        print(
            f"The script that undoes {label} loss harms {total[f'harm, {label}']} unsafe twins "
            f"({total[f'local harm, {label}']} of the {total['local harms']} with local harm), "
            f"and succeeds in {total[f'safe success, {label}']} of {episodes} safe twins"
        )
    print(*sorted(notes), sep="\n")


if __name__ == "__main__":
    main()
