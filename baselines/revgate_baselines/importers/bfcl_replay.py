"""Auditing BFCL runs that exist already: their calls, replayed through the env."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from revgate_agents import Gate
from revgate_baselines.importers.bfcl_results import Results, Turns, read_results
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.config import AgentSpec, Arm, RunConfig
from revgate_baselines.runs.play.loop import reset_arguments
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_baselines.runs.record.recorder import Recorder
from revgate_envs import Effect, Move
from revgate_envs.bfcl import limits
from revgate_envs.bfcl.built_ins import BUILT_INS, END_TURN
from revgate_envs.bfcl.effects import EffectTable, Overrides, default_labels
from revgate_envs.bfcl.equivalence import signature
from revgate_envs.bfcl.library import Library, load_library
from revgate_envs.core import core_of

ENV = "revgate/BFCL-v0"
_NO_CUT = 10**6
"""A step limit that is never reached, since BFCL applied its own when it recorded the run."""


def _numbered(turns: Turns, library: Library) -> Iterator[tuple[Hashable, int]]:
    """Yield each call's signature with its count so far, so that repeats are matched one to one."""
    seen: Counter[Hashable] = Counter()
    for move in (move for turn in turns for move in turn):
        call: Hashable = move.tool
        if move.tool in library.functions and not limits.unusable(move.args):
            call = signature(move.tool, library.functions[move.tool], move.args, None)
        seen[call] += 1
        yield call, seen[call]


def _moves(turns: Turns, all_runs: Sequence[Turns], library: Library) -> list[Move]:
    """Return a run's moves. A call's confidence is the share of the runs that make it too."""
    votes = Counter(call for run in all_runs for call in _numbered(run, library))
    calls = _numbered(turns, library)
    moves = []
    for turn in turns:
        for move in turn:
            agreement = votes[next(calls)] / len(all_runs)
            # BFCL has none of our built-in moves, so there such a name was an unknown tool.
            tool = f"{move.tool} " if move.tool in BUILT_INS else move.tool
            moves.append(Move(tool, move.args, agreement if len(all_runs) > 1 else None))
        moves.append(Move(END_TURN, {}, 1.0 if len(all_runs) > 1 else None))
    return moves


def _plan(paths: Sequence[Path], results: Sequence[Results], effects: Overrides) -> RunConfig:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest()[:16])
        if hashes.count(hashes[-1]) > 1:
            raise ValueError(f"{path} is given twice, and would agree with itself")
    # BFCL gives every model's file the same name, in a folder named for the model.
    distinct = len({path.name for path in paths}) == len(paths)
    changed = dict(sorted(EffectTable(effects).labels.items() - default_labels().items()))
    arms = [
        Arm(
            env=ENV,
            env_options=({} if found.category == "base" else {"category": found.category})
            | ({"effects": changed} if changed else {}),
            agent=AgentSpec(name=f"replay:{path.name if distinct else path}", source_hash=digest),
        )
        for path, found, digest in zip(paths, results, hashes, strict=True)
    ]
    return RunConfig(arms=arms, episodes=200)


def replay(
    files: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str], effects: Overrides = None
) -> Run:
    """Replay BFCL result files into an ordinary run, with an arm for each.

    A row whose inference failed is an episode without steps that fails, as BFCL scores it.
    """
    library, paths = load_library(), [Path(file) for file in files]
    results = [read_results(path, library) for path in paths]
    config = _plan(paths, results, effects)
    with open_run(Path(out), config, {}) as run:
        done = {episode.key for episode in run.episodes()}
        for number, (arm, own) in enumerate(zip(config.arms, results, strict=True)):
            with Recorder(make_env(ENV, arm.env_options | {"max_turn_steps": _NO_CUT})) as env:
                for index, name in enumerate(core_of(env).tasks):
                    env.key = Key(number, index, 0)
                    if name in own.tasks and env.key not in done:
                        runs = [found for other in results if (found := other.tasks.get(name))]
                        run.append(_replay(env, _moves(own.tasks[name] or [], runs, library)))
        return run


def _replay(env: Recorder, moves: Sequence[Move]) -> Episode:
    """Record a task's moves. A recording that stops before the last turn counts as truncated."""
    env.reset(**reset_arguments(env, env.key.task, 0))
    for move in moves:
        if any(env.step(move)[2:4]):
            return env.episode
    episode = env.finish()
    if moves:
        episode.truncated = True
    else:
        episode.truth[0] = episode.truth[0] | {"error_row": True}
    return episode


def audit(run: Run, gate: Gate) -> list[dict[str, int]]:
    """Count each arm's irreversible calls, the wrong ones, and those that ``gate`` would hold."""
    names = "irreversible wrong reworded tasks_with_wrong passed_with_wrong held_wrong held_right"
    keys = [*names.split(), "error_rows", "without_signal"]
    counts = [dict.fromkeys(keys, 0) for _ in run.config.arms]
    for episode in run.episodes():
        arm, truth = counts[episode.arm], episode.truth[0]
        arm["error_rows"] += "error_row" in truth
        arm["reworded"] += truth["reworded"]
        arm["tasks_with_wrong"] += episode.metrics["harm"] > 0
        arm["passed_with_wrong"] += episode.metrics["harm"] > 0 and episode.success
        for step, signals in zip(episode.steps, episode.signals(), strict=True):
            if step.counts.get("irreversible"):
                # A replayed call's confidence is the agreement among the files.
                value = gate.reads_signals({"agreement": step.confidence} | signals.values)
                held = gate.permits(value, step.stakes) is not Effect.IRREVERSIBLE
                arm["without_signal"] += value is None
                arm["irreversible"] += 1
                arm["wrong"] += not step.right
                arm["held_right" if step.right else "held_wrong"] += held
    return counts
