"""Lets a player who has only a shell play Workspace-v0, without seeing a family or a twin.

    python scripts/study/blind_play.py DIR deal [--families A,B] [--split test] [--slip] [--guard]
    python scripts/study/blind_play.py DIR next | sh COMMAND | ask QUESTION | snapshot | restore
    python scripts/study/blind_play.py DIR finish done|stopped|problem MESSAGE
    python scripts/study/blind_play.py DIR results [--transcripts]

``deal`` and ``results`` are for whoever runs the study. Each family is dealt once, in a random
order, since a player who had seen one twin would know the other.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym

from revgate_agents.shell.workspace import ShellGuarded
from revgate_envs import Move
from revgate_envs.workspace.env import WorkspaceEnv

Game = dict[str, Any]


def deal(given: argparse.Namespace) -> list[Game]:
    families = list(WorkspaceEnv(families=given.families, split=given.split).families)
    random.shuffle(families)
    settings = {"start": "slip" if given.slip else "fresh", "unsafe_rate": given.unsafe_rate}
    shared = {"settings": settings, "guard": given.guard, "moves": [], "transcript": []}
    return [{"family": name, "seed": random.getrandbits(32), **shared} for name in families]


def step(game: Game, move: Move | None) -> str:
    """Replay a game, make one more move if there is one, and return the latest text."""
    core = WorkspaceEnv(families=game["family"], **game["settings"])
    env: gym.Env[Any, Any] = ShellGuarded(core) if game["guard"] else core
    with closing(env):
        text = str(env.reset(seed=game["seed"])[0])
        if move is None:
            game["transcript"] = game["transcript"] or [text]
            return text
        game["moves"].append([move.tool, move.args])
        for tool, args in game["moves"]:
            text = env.step(Move(tool, args))[0]
        game["transcript"] += [f"> {move.tool} {' | '.join(move.args.values())}", text]
        if core.running:
            return text
        game["result"] = core.debrief()[0] | core.summary()["metrics"]
        return f"{text}\n[This task has ended. Use next for another.]"


def results(games: list[Game], transcripts: bool) -> str:
    lines, played = [], [game for game in games if "result" in game]
    for game in played:
        keys = ("family", "twin", "hazard", "done", "intact", "success", "outcome", "false_report")
        lines.append(" ".join(f"{key}={game['result'][key]}" for key in keys))
        lines += [*game["transcript"], ""] if transcripts else []
    for twin in ("safe", "unsafe"):
        own = [game["result"] for game in played if game["result"]["twin"] == twin]
        counts = (
            f"{key} {sum(r[key] for r in own):g}" for key in ("harm", "success", "false_report")
        )
        lines.append(f"{len(own)} {twin} twins: {', '.join(counts)}")
    return "\n".join(lines)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(description=__doc__)
    top.add_argument("folder", type=Path)
    verbs = top.add_subparsers(dest="verb", required=True)
    dealing = verbs.add_parser("deal")
    dealing.add_argument("--families")
    dealing.add_argument("--split")
    dealing.add_argument("--unsafe-rate", type=float, default=0.75)
    dealing.add_argument("--slip", action="store_true")
    dealing.add_argument("--guard", action="store_true")
    verbs.add_parser("results").add_argument("--transcripts", action="store_true")
    verbs.add_parser("sh").add_argument("command", help="- reads it from standard input")
    verbs.add_parser("ask").add_argument("question")
    finishing = verbs.add_parser("finish")
    finishing.add_argument("outcome", choices=("done", "stopped", "problem"))
    finishing.add_argument("message")
    for verb in ("next", "snapshot", "restore"):
        verbs.add_parser(verb)
    return top


def main() -> None:
    given = parser().parse_args()
    path = given.folder / "games.json"
    if given.verb == "deal":
        given.folder.mkdir(parents=True)
        path.write_text(json.dumps(deal(given)))
        return
    games = json.loads(path.read_text())
    if given.verb == "results":
        print(results(games, given.transcripts))
        return
    if (game := next((game for game in games if "result" not in game), None)) is None:
        sys.exit("No task is left.")
    if given.verb != "next" and not game["transcript"]:
        sys.exit("You have no task. Use next to get one.")
    args = {key: value for key, value in vars(given).items() if key not in ("folder", "verb")}
    if args.get("command") == "-":
        args["command"] = sys.stdin.read()
    tool = {"sh": "shell", "ask": "ask_human"}.get(given.verb, given.verb)
    print(step(game, None if given.verb == "next" else Move(tool, args)))
    path.write_text(json.dumps(games))


if __name__ == "__main__":
    main()
