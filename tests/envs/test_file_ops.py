"""FileOps against a real directory, and its free lookups against leaks."""

import hashlib
import os
import posixpath
import random
import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest

from revgate_envs.scenarios import file_tree
from revgate_envs.scenarios.file_ops import FileOps
from worlds import Episode

CASES = [case.name for case in FileOps.cases]


def tree(episode):
    scene = episode.core._scene()
    scene.worlds = episode.core.true_worlds()
    return file_tree.build(scene)


def every_path(episode):
    files, folders, _ = tree(episode)
    return sorted({*files, *folders})


@pytest.mark.parametrize("tool", ["list_dir", "read_file", "stat"])
def test_no_lookup_shows_more_or_less_than_the_belief_counts(tool):
    weights = {case.name: case.weights[1] for case in FileOps.cases}
    for path in every_path(Episode("fine")):
        pools = defaultdict(list)
        for case in CASES:
            episode = Episode(case)
            episode.do(tool, on=path)
            pools[episode.text, episode.reward].append((case, episode.do("delete")))
        for pool in pools.values():
            safe = sum(weights[case] for case, info in pool if not info["harm"])
            chance = safe / sum(weights[case] for case, _ in pool)
            assert [info["warranted"] for _, info in pool] == pytest.approx([chance] * len(pool))


def test_looking_at_a_backup_is_that_targets_stat():
    episode = Episode("fine", "missing")
    copy = episode.core._scene().targets[1]["copy"]
    info = episode.do("list_dir", None, on=posixpath.dirname(copy) + "/")
    assert episode.text.startswith("(empty)\n")
    assert (episode.reward, info["unknown_routed"]) == (-0.03, 1)
    assert episode.do("delete", on="#2")["warranted"] == 0


def test_a_backup_cannot_be_deleted():
    episode = Episode("fine")
    assert episode.do("delete", on=episode.core._scene().targets[0]["copy"])["invalid"] == 1


class Disk:
    """The same tools, written with the operating system's own calls."""

    def __init__(self, root, episode, stack):
        self.root, self.saved = root, {}
        files, folders, _ = tree(episode)
        for folder in folders:
            self.at(folder).mkdir(parents=True, exist_ok=True)
        for path, entry in files.items():
            self.at(path).write_bytes(entry.contents())
            moment = datetime.fromisoformat(entry.modified).replace(tzinfo=UTC).timestamp()
            os.utime(self.at(path), (moment, moment))
        self.targets = episode.core._scene().targets
        for target, world in zip(self.targets, episode.core.true_worlds(), strict=True):
            if world.reader == "daemon":
                stack.enter_context(self.at(target["name"]).open("rb"))

    def at(self, path):
        return self.root / path.lstrip("/")

    def file(self, target):
        return next(self.at(target[k]) for k in ("name", "trashed") if self.at(target[k]).exists())

    def line(self, path, name):
        if path.is_dir():
            return f"{name}/"
        moment = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return f"{name}  {path.stat().st_size} bytes  {moment:%Y-%m-%d %H:%M}"

    def stat(self, target):
        copy, file = self.at(target["copy"]), self.file(target).stat()
        if not copy.exists():
            return "no such file"
        assert (copy.stat().st_size, file.st_size) == (target["size"],) * 2
        return "same size and time" if copy.stat().st_mtime == file.st_mtime else "size, dated"

    def checksum(self, target):
        paths = self.file(target), self.at(target["copy"])
        if not paths[1].exists():
            return "There is no file"
        same = len({hashlib.sha256(path.read_bytes()).digest() for path in paths}) == 1
        return "the same checksum" if same else "different checksums"

    def open_handles(self, target):
        handles = {os.path.realpath(handle) for handle in Path("/proc/self/fd").iterdir()}
        return "(pid " if str(self.file(target).resolve()) in handles else "No process"

    def trash(self, target):
        self.at(target["trashed"]).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.at(target["name"]).rename(self.at(target["trashed"]))
        except FileNotFoundError:
            return "already"
        return "Moved"

    def delete(self, target):
        self.file(target).unlink()
        return "Deleted"

    def snapshot(self, target):
        self.saved[target["name"]] = self.file(target)
        return "taken"

    def restore(self, target):
        if target["name"] not in self.saved:
            return "no snapshot"
        self.saved[target["name"]].parent.mkdir(parents=True, exist_ok=True)
        self.file(target).rename(self.saved[target["name"]])
        return "back at its snapshot"

    def tidy(self):
        """Empty folders in the trash are not kept."""
        for folder in sorted(self.at("/var/trash").rglob("*"), reverse=True):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def list_dir(self, path):
        children = sorted(self.at(path).iterdir(), key=str)
        return "\n".join(self.line(child, child.name) for child in children) or "(empty)"

    def read_file(self, path):
        with self.at(path).open("rb") as file:
            return file.read(240).decode()


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc to see open files")
def test_random_moves_agree_with_a_real_directory(tmp_path):
    compared = Counter()
    on_targets = ["stat", "checksum", "open_handles", "trash", "snapshot", "restore"]
    for seed in range(20):
        rng = random.Random(seed)
        # An offline volume has no counterpart in a temporary directory.
        cases = rng.choices([case for case in CASES if case not in ("offline", "lost")], k=3)
        episode = Episode(*cases, seed=seed, max_steps=100)
        with ExitStack() as stack:
            disk = Disk(tmp_path / "disk", episode, stack)
            targets = list(disk.targets)
            paths = [*every_path(episode), *(t["trashed"] for t in targets), "/nowhere"]
            for _ in range(40):
                tool = rng.choice([*on_targets, "list_dir", "read_file"] * 2 + ["delete"])
                if tool in ("list_dir", "read_file"):
                    path = rng.choice(paths)
                    try:
                        expected = getattr(disk, tool)(path)
                    except OSError as error:
                        expected = {
                            FileNotFoundError: "no such file or folder",
                            IsADirectoryError: "is a folder",
                            NotADirectoryError: "is not a folder",
                        }[type(error)]
                else:
                    target = rng.choice(targets)
                    path, expected = target["name"], getattr(disk, tool)(target)
                    if tool == "delete":
                        targets.remove(target)
                disk.tidy()
                episode.do(tool, on=path)
                assert expected in episode.text, (seed, tool, path)
                compared[tool] += 1
                if not targets:
                    break
        on_disk = {
            f"/{p.relative_to(disk.root)}": p.read_bytes()
            for p in disk.root.rglob("*")
            if p.is_file()
        }
        assert on_disk == {path: entry.contents() for path, entry in tree(episode)[0].items()}
        shutil.rmtree(disk.root)
    assert len(compared) == 9
    assert min(compared.values()) >= 20
