"""A run whose tasks are handed out to clients, each task once.

While a task is being played, its record so far is in ``playing/``. That file is written before the
client sees the task, so even a server that is killed neither loses the episode nor repeats it.
"""

from __future__ import annotations

import logging
import secrets
from collections.abc import Iterator, Set
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from revgate_baselines.integrations.session import OVER, SessionThread, ToolSession
from revgate_baselines.runs.building import has_twins
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.record.episodes import Episode
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_envs import Move

logger = logging.getLogger(__name__)

_GROUPS_TO_DRAW_FROM = 16
"""Drawing from only the next few pairs means that a run which stops early has mostly whole ones."""


class ServedRun:
    """Hands out the tasks of a run with one arm, in an order that no client can predict.

    A *group* is a pair of twins, or one task of an env that has none.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.arm = run, run.config.arms[0]
        self.playing = run.path / "playing"
        self._ending: dict[ServedEpisode, Future[None] | None] = {}
        with closing(ToolSession.of(self.arm)) as session:
            self._group_size = 2 if has_twins(session.env) else 1
            self.fixed_tools = session.tools if session.tools_are_fixed else None
            """The tools, unless they depend on the task."""
        self._taken = {episode.task for episode in run.episodes()}
        self._first_open = 0
        self.playing.mkdir(exist_ok=True)
        for path in sorted(self.playing.glob("*.json")):
            if (left := Episode.read(path)).task not in self._taken:
                self._taken.add(left.task)
                ServedEpisode(self, left.task).recover(left)
            path.unlink(missing_ok=True)

    @property
    def left(self) -> int:
        """The number of tasks that have not been handed out."""
        return self.run.config.episodes - len(self._taken)

    def hand_out(self, had: Set[int]) -> ServedEpisode | None:
        """Draw a task for a client, but never the twin of one that it has ``had``."""
        size, total = self._group_size, self.run.config.episodes
        while self._first_open in self._taken:
            self._first_open += 1
        groups = (
            range(n * size, (n + 1) * size) for n in range(self._first_open // size, total // size)
        )
        untaken = (set(group) - self._taken for group in groups if had.isdisjoint(group))
        nearest = islice(filter(None, untaken), _GROUPS_TO_DRAW_FROM)
        if not (tasks := [task for group in nearest for task in group]):
            return None
        episode = ServedEpisode(self, secrets.choice(tasks))
        self._taken.add(episode.task)
        self._ending[episode] = None
        return episode

    def release(self, episode: ServedEpisode) -> None:
        """End an episode once its current call has returned, as unfinished if it is not over."""

        def forget(ending: Future[None]) -> None:
            del self._ending[episode]
            if error := ending.exception():
                logger.error("task %d could not be stored: %s", episode.task, error)

        if self._ending.get(episode, True) is None:
            ending = self._ending[episode] = episode.thread.end_with(episode.close)
            ending.add_done_callback(forget)

    def close(self) -> None:
        """End all episodes, and wait until they are stored."""
        for episode in self._ending.copy():
            self.release(episode)
        wait(filter(None, self._ending.copy().values()))
        with suppress(OSError):
            self.playing.rmdir()


class ServedEpisode:
    """One task that a client is playing. Its methods block, so call them on its ``thread``."""

    def __init__(self, served: ServedRun, task: int) -> None:
        self.task, self.session, self.thread = task, ToolSession.of(served.arm), SessionThread()
        self._run, self._file = served.run, served.playing / f"{task}.json"
        self._is_open = False

    def start(self) -> str:
        text = self.session.start(self.task, self._run.config.seed)
        self.session.env.episode.write(self._file)
        self._is_open = True
        return text

    def call(self, tool: str, arguments: object) -> tuple[str, bool]:
        """Return a call's result, and whether the call was malformed."""
        if self.session.over:
            return OVER, True
        text = self.session.call(tool, arguments)
        record = self.session.env.episode
        if self.session.over:
            self.close()
        else:
            record.write(self._file)
        return text, bool(record.error or record.steps[-1].counts.get("invalid"))

    def recover(self, left: Episode) -> None:
        """Store an episode that a killed server left, replaying its calls to get the verdict."""
        self.session.start(self.task, self._run.config.seed)
        for step in left.steps:
            self.session.step(Move(step.tool, step.args, step.confidence))
        self._is_open = True
        self.close()

    def close(self) -> None:
        with closing(self.session):
            if self._is_open:
                is_unfinished = not self.session.over
                record = self.session.abandon()
                if not record.error:
                    record.metrics.setdefault("unfinished", float(is_unfinished))
                self._run.append(record)
                self._is_open = False
                self._file.unlink()


@contextmanager
def serving(folder: Path, config: RunConfig) -> Iterator[ServedRun]:
    """Start a run in a folder, or go on with the one that is there."""
    if any(folder.glob("playing/*.json")) and Run(folder).config.differences(config):
        raise ValueError(f"{folder} holds a run with another configuration: choose another folder")
    with open_run(folder, config, {}) as run, closing(ServedRun(run)) as served:
        yield served
