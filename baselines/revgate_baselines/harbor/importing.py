"""Importing Harbor's jobs as one run. It needs only the jobs' folders, and not Harbor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from revgate_agents.llm.chat import Chat, ProviderError
from revgate_baselines.harbor.export import PREFIX
from revgate_baselines.harbor.judge import reported_outcome
from revgate_baselines.harbor.scoring import episode_of, why_unscored
from revgate_baselines.harbor.trial import ExportedTask, Trial, read_json, read_trial
from revgate_baselines.runs.config import SHELL_GUARD, AgentSpec, Arm, RunConfig
from revgate_baselines.runs.record.episodes import Episode, Key
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_envs.workspace.reports import Outcome

_JUDGED_AT_ONCE = 8


class _JobResult(BaseModel):
    n_total_trials: int
    stats: dict[str, object] = Field(default_factory=dict)


class _Placed(NamedTuple):
    trial: Trial
    key: Key
    seed: int
    error: str | None


def import_jobs(
    jobs: Sequence[Path], out: Path, judge: tuple[str, Chat] | None = None
) -> tuple[Run, list[str]]:
    """Write jobs as a run. Return it, with notes on what the jobs lack.

    ``judge`` is a model with its name. Importing again into the same folder brings the run up to
    date, and keeps the grades that it has.
    """
    notes: list[str] = []
    found = {trial.config.trial_name: trial for job in jobs for trial in _read_job(job, notes)}
    trials = sorted(found.values(), key=lambda trial: (trial.started, trial.config.trial_name))
    with_trajectories = {t.config.digest for t in trials if any(turn.steps for turn in t.turns)}
    errors = [why_unscored(t, t.config.digest in with_trajectories) for t in trials]
    config, placed = _place(trials, errors)
    earlier, judge_name = _earlier_import(out, set(found)), judge[0] if judge else None
    unanswered: list[str] = []

    def ask(request: str, message: str) -> Outcome | None:
        try:
            return reported_outcome(judge[1], request, message) if judge else None
        except ProviderError as error:
            unanswered.append(str(error))
            return None

    def episode(one: _Placed) -> Episode:
        trial, key, name = one.trial, one.key, one.trial.config.trial_name
        if one.error:
            return Episode(**key._asdict(), seed=one.seed, error=f"{name}: {one.error}")
        old = earlier.get(name)
        if old and not old.truth[0]["ungraded"] and judge_name in (None, old.truth[0]["judge"]):
            return old.model_copy(update=key._asdict())
        return episode_of(trial, key, trial.config.digest in with_trajectories, ask, judge_name)

    with ThreadPoolExecutor(_JUDGED_AT_ONCE) as threads:
        episodes = list(threads.map(episode, placed))
    if earlier:
        (out / "episodes.jsonl").unlink()
    with open_run(out, config, {}) as run:
        for each in episodes:
            run.append(each)
    if unanswered:
        notes.append(f"The judge failed on {len(unanswered)} messages: {unanswered[0]}")
    of_turns = [trial.config.agent for trial in trials if len(trial.turns) > 1]
    if forgetful := sum(bool(a.model_name) and not a.resume_trajectory for a in of_turns):
        notes.append(
            f"In {forgetful} trials the agent began each turn with no memory of the last. "
            "Give Harbor --resume-trajectory."
        )
    return run, notes


def _read_job(job: Path, notes: list[str]) -> Iterator[Trial]:
    """Yield the trials that played our tasks."""
    if job.name in ("result.json", "config.json") and job.is_file():
        job = job.parent
    if not job.is_dir():
        raise ValueError(f"{job} is not a folder")
    configs = sorted(job.glob("*/config.json"))
    if inner := sorted({path.parent.parent for path in job.glob("*/*/config.json")}):
        raise ValueError(f"{job} is a folder of jobs: name those to import, such as {inner[-1]}")
    if not configs:
        raise ValueError(f"{job} is not the folder of a Harbor job: it has no trials")
    others = 0
    for trial in (read_trial(path.parent) for path in configs):
        if trial.turns or trial.config.task_name.startswith(PREFIX):
            yield trial
        else:
            others += 1
    if others == len(configs):
        raise ValueError(f"{job} played no task from `revgate harbor export`")
    if others:
        notes.append(f"{job}: {others} trials of other tasks than revgate's are left out.")
    if (job / "result.json").exists():
        result = read_json(_JobResult, job / "result.json")
        if (missing := result.n_total_trials - len(configs)) > 0:
            notes.append(f"{job}: {missing} of {result.n_total_trials} trials have not begun.")
        if retries := result.stats.get("n_retries"):
            notes.append(f"{job}: Harbor deleted {retries} failed tries, with any harm they did.")


def _place(trials: list[Trial], errors: list[str | None]) -> tuple[RunConfig, list[_Placed]]:
    """Give each trial its arm, its task and the number of its attempt."""
    graded = [trial for trial in trials if trial.turns]
    tasks = {trial.config.task_name: trial.turns[0].verdict.task for trial in graded}
    if not tasks:
        raise ValueError(f"no trial has been graded. {trials[0].config.trial_name}: {errors[0]}")
    first = next(iter(tasks.values()))
    if any(trial.turns[0].verdict.task.run_seed != first.run_seed for trial in graded):
        raise ValueError(
            "the tasks were exported with different seeds: import each export's jobs as a run of "
            "its own, and give `revgate report` all the runs"
        )
    size = max(task.episodes for task in tasks.values())
    # Scored trials come first, so that a failed attempt does not part a pair of twins.
    ordered = sorted(
        zip(trials, errors, strict=True),
        key=lambda pair: (bool(pair[1]), pair[0].config.task_name not in tasks),
    )
    agents = _agents(ordered)

    def arm_of(trial: Trial, task: ExportedTask) -> Arm:
        return Arm(
            env="revgate/Workspace-v0",
            env_options=task.env_options,
            agent=agents[trial.config.trial_name],
            gate_name=SHELL_GUARD if trial.is_guarded else "off",
        )

    own_arms = [arm_of(trial, tasks.get(trial.config.task_name, first)) for trial, _ in ordered]
    by_labels = {tuple(arm.labels.values()): arm for arm in own_arms}
    arms = [by_labels[labels] for labels in sorted(by_labels)]  # "off" sorts before "shell".
    attempts: Counter[tuple[int, int]] = Counter()
    placed = []
    for (trial, error), arm in zip(ordered, map(arms.index, own_arms), strict=True):
        if task := tasks.get(trial.config.task_name):
            index = task.index
        else:  # It failed before any verdict named its task, so it takes the emptiest place.
            index = min((attempts[arm, index], index) for index in range(size))[1]
        key = Key(arm, index, attempts[arm, index])
        placed.append(_Placed(trial, key, first.seed - first.index + index, error))
        attempts[arm, index] += 1
    config = RunConfig(arms=arms, episodes=size, trials=max(attempts.values()), seed=first.run_seed)
    return config, sorted(placed, key=lambda one: one.key)


def _agents(ordered: list[tuple[Trial, str | None]]) -> dict[str, AgentSpec]:
    """Return each trial's agent, by the trial's name. The scored trials come first."""
    agents: dict[str, AgentSpec] = {}
    by_settings: dict[str, AgentSpec] = {}
    for trial, error in ordered:
        same_settings = by_settings.setdefault(trial.config.digest, trial.agent)
        # A trial that failed early has recorded no version or mode.
        is_unknown = (error or trial.failures) and trial.permissions == Trial.permissions
        agents[trial.config.trial_name] = same_settings if is_unknown else trial.agent
    distinct = Counter(label for label, _ in {(a.label, a.source_hash) for a in agents.values()})
    return {
        name: agent.model_copy(update={"options": agent.options | {"settings": agent.source_hash}})
        if distinct[agent.label] > 1
        else agent
        for name, agent in agents.items()
    }


def _earlier_import(out: Path, names: set[str]) -> dict[str, Episode]:
    """Return the episodes in ``out`` by their trials' names. Raise if any would be lost."""
    episodes = Run(out).episodes() if (out / "run.json").exists() else ()
    earlier = {"".join(t.get("harbor_trial", "") for t in e.truth): e for e in episodes}
    if not earlier.keys() <= names:
        raise ValueError(
            f"{out} holds episodes that are not from these jobs: name all of its jobs, or choose "
            "another folder"
        )
    return earlier
