"""A run's folder: reading it at any time, and writing it from one process."""

from __future__ import annotations

import operator
import os
import platform
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from revgate_agents.llm.chat import Reply
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.costs import Price
from revgate_baselines.runs.record import earlier
from revgate_baselines.runs.record.episodes import Episode, EpisodeLine, Key, RunFile
from revgate_baselines.runs.record.journal import read_journal
from revgate_effects.files import lines

_LOCK = ".lock"


def is_part_of_a_run(path: Path) -> bool:
    return path.name in ("run.json", "episodes.jsonl") and path.with_name("run.json").is_file()


class Run:
    """A stored run, which may still be going.

    ``run.config`` describes the arms, and ``run.episodes()`` streams what has finished.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if is_part_of_a_run(self.path):
            self.path = self.path.parent
        if not (self.path / "run.json").is_file():
            raise ValueError(f"{path} is not a run: it has no run.json")
        stored = RunFile.read(self.path / "run.json")
        self.config, self.prices, self.versions = stored.config, stored.prices, stored.versions
        self.format_version = stored.version
        self.errors: dict[Key, str] = {}
        """The episodes that are lost to the provider so far, once ``episodes`` has been read."""
        self.pending = self.path / "pending"
        """The folder with a journal of model calls for each unfinished episode."""
        self._episodes = self.path / "episodes.jsonl"
        self._writing = threading.Lock()

    def episodes(self) -> Iterator[Episode]:
        """Yield each finished episode once, in the order in which they finished."""
        config, finished = self.config, set()
        self.errors = {}
        for number, line in lines.whole_lines(self._episodes):
            source = f"{self._episodes}, line {number}"
            episode = Episode.parse(line, source)
            key = episode.key
            if any(map(operator.ge, key, (len(config.arms), config.episodes, config.trials))):
                raise ValueError(f"{source} is not an episode of the run in run.json")
            if key in finished:
                continue
            if episode.error is None:
                finished.add(key)
                self.errors.pop(key, None)
                yield episode
            else:
                self.errors[key] = episode.error

    def journal_path(self, key: Key) -> Path:
        return self.pending / f"{key}.jsonl"

    def journals(self) -> list[Path]:
        return sorted(self.pending.glob("*.jsonl"))

    def pending_replies(self) -> Iterator[Reply]:
        """Yield the replies that unfinished episodes have paid for."""
        for path in self.journals():
            yield from read_journal(path).values()

    def append(self, episode: Episode | EpisodeLine) -> None:
        """Store an episode, from any thread, inside ``open_run``."""
        key, line, error, paid = episode.line() if isinstance(episode, Episode) else episode
        with self._writing:
            lines.append(self._episodes, line)
        if error is None and paid:
            lines.sync(self._episodes)
            self.journal_path(key).unlink(missing_ok=True)


@contextmanager
def open_run(path: Path, config: RunConfig, prices: Mapping[str, Price]) -> Iterator[Run]:
    """Start a run in a folder, or resume the one that is there, and keep other processes out."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"{path} is a file, and a run needs a folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another revgate process is running in {path}") from None
    try:
        _write_run_file(path, config, prices)
        lines.mend(path / "episodes.jsonl")
        (path / "pending").mkdir(exist_ok=True)
        yield Run(path)
    finally:
        with suppress(OSError):
            (path / "pending").rmdir()
        lock.release()


def _differences(run: Run, config: RunConfig) -> list[str]:
    """Name each setting that a run has otherwise. Raise if going on would mix two dynamics."""
    if run.format_version >= earlier.FIRST_WITH_TODAYS_DYNAMICS:
        return run.config.differences(config)
    change = next(filter(None, map(earlier.what_changed, run.config.arms)), None)
    if change and (done := sum(1 for _ in run.episodes())) < run.config.size:
        raise ValueError(
            f"{run.path} cannot go on, since an earlier release began it and {change}. "
            f"`revgate report` still reads its {done} episodes: choose another folder for new ones"
        )
    return earlier.comparable(run.config).differences(earlier.comparable(config))


def _write_run_file(path: Path, config: RunConfig, prices: Mapping[str, Price]) -> None:
    if (path / "run.json").exists():
        run = Run(path)
        if not (differences := _differences(run, config)):
            if (newer := run.prices | dict(prices)) != run.prices:
                stored = RunFile.read(path / "run.json")
                stored.model_copy(update={"prices": newer}).write(path / "run.json")
            return
        # A run that never got an answer, from a mistyped address say, holds nothing to keep.
        if run.journals() or any(run.episodes()):
            raise ValueError(
                f"{path} holds a run with another configuration ({'; '.join(differences[:3])}): "
                "choose another folder"
            )
        (path / "episodes.jsonl").unlink(missing_ok=True)
    elif (path / "episodes.jsonl").exists():
        raise ValueError(f"{path} has episodes.jsonl but no run.json: choose another folder")
    versions = {name: version(name) for name in ("revgate", "gymnasium", "numpy", "openai")}
    versions["python"] = platform.python_version()
    RunFile(config=config, prices=dict(prices), versions=versions).write(path / "run.json")
