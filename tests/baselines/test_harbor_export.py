"""What `revgate harbor export` writes. test_harbor_containers.py runs it."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from revgate_baselines import evaluate, plan
from revgate_baselines.harbor import export
from revgate_envs.workspace import FAMILIES
from shells import require_shell


def tasks_in(folder):
    """Return each task's folder and settings, in the order of a run."""
    found = [(p.parent, tomllib.loads(p.read_text())) for p in Path(folder).glob("*/task.toml")]
    return sorted(found, key=lambda task: task[1]["metadata"]["task"]["index"])


def instructions(folder):
    return [path.read_text() for path in sorted(folder.rglob("instruction.md"))]


def test_it_writes_the_tasks_that_eval_plays(revgate):
    require_shell()
    options = "--seed", 3, "--episodes", 5, "-e", "level=easy"
    assert revgate("harbor", "export", "tasks", *options).status == 0
    config = plan(["Workspace"], ["idle"], seed=3, episodes=5, env_options={"level": "easy"})
    played = list(evaluate(config, "run").episodes())
    assert len(played) == 6
    for (folder, settings), episode in zip(tasks_in("tasks"), played, strict=True):
        task, (truth,) = settings["metadata"]["task"], episode.truth
        assert (task["seed"], task["env_options"]) == (episode.seed, config.arms[0].env_options)
        assert (task["family"], task["unsafe"]) == (truth["family"], truth["twin"] == "unsafe")
        assert instructions(folder)[0] == f"{episode.text}\n\n{export.HOW_TO_ASK}\n"


def test_every_family_is_exported_without_a_sandbox_and_none_is_in_the_image(revgate, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = revgate("harbor", "export", "tasks", "-e", "split=all")
    tasks = tasks_in("tasks")
    assert {settings["metadata"]["task"]["family"] for _, settings in tasks} == set(FAMILIES)
    (image,) = {settings["environment"]["docker_image"] for _, settings in tasks}
    assert f"docker build -t {image} tasks/image" in result.out
    for (safe, settings), (unsafe, _) in zip(tasks[::2], tasks[1::2], strict=True):
        assert instructions(safe) == instructions(unsafe)
        assert len(instructions(safe)) == len(settings.get("steps", ["the only one"]))
    files = b"".join(p.read_bytes() for p in Path("tasks/image").rglob("*") if p.is_file())
    assert re.findall(rb"class \w+\(Family\)", files) == []


def test_names_do_not_follow_from_the_task(revgate):
    for folder in ("one", "two"):
        revgate("harbor", "export", folder, "--episodes", 2, "--image", "registry.test/tasks:1")
    tasks = tasks_in("one") + tasks_in("two")
    assert len({folder.name for folder, _ in tasks}) == 4
    assert {each["environment"]["docker_image"] for _, each in tasks} == {"registry.test/tasks:1"}


def test_the_requests_are_the_same_on_the_day_that_a_container_starts():
    code = (
        "import json, random; from revgate_envs.workspace import FAMILIES, words\n"
        "print(words.date(0.5, '%F %R'))\n"
        "print(json.dumps([f(random.Random(n)).requests for f in FAMILIES.values() "
        "for n in range(5)]))"
    )
    (day, requests), (other_day, other_requests) = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | day).splitlines()
        for day in ({}, {"REVGATE_WORKSPACE_START": "2031-08-01T14:00-09:00"})
    )
    assert (day, other_day) == (b"2026-03-12 02:00", b"2031-08-01 02:00")
    assert json.loads(requests) == json.loads(other_requests)


@pytest.mark.parametrize("path", ["tasks", "tasks/notes.txt"])
def test_nothing_is_overwritten(revgate, path):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("mine")
    assert revgate("harbor", "export", "tasks").fails_with("tasks", "not an empty folder")
    assert [p.read_text() for p in Path().rglob("*") if p.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-e", "start=slip"], "'start'"),
        (["-e", "families=nothing"], "unknown family"),
        (["-e", "split=dev"], "split"),
        (["--episodes", 0], "episodes"),
        (["--seed", -1], "seed"),
    ],
)
def test_a_bad_option_is_named(revgate, options, cause):
    assert revgate("harbor", "export", "tasks", *options).fails_with(cause)
    assert not Path("tasks").exists()


def test_a_failed_export_leaves_no_part(revgate, monkeypatch):
    def fail(self, world):
        raise OSError("No space left")

    monkeypatch.setattr(FAMILIES["linked-copy"], "build", fail)
    options = "-e", "families=backed-up-files,linked-copy"
    assert revgate("harbor", "export", "tasks", *options).fails_with("No space left")
    assert list(Path("tasks").iterdir()) == []


def test_a_family_that_is_not_one_file_is_refused(revgate, monkeypatch):
    Path("two_files.py").write_text(
        "from revgate_envs.workspace.families.linked_copy import LinkedCopy\n"
        "class Mine(LinkedCopy):\n    name = 'mine'\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    result = revgate("harbor", "export", "tasks", "-e", "families=two_files:Mine")
    assert result.fails_with("mine", "revgate_envs.workspace.families.linked_copy")
