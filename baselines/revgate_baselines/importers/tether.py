"""Importing Tether's ``.npz`` files as exams and runs. Nothing in them is ever unpickled."""

from __future__ import annotations

import hashlib
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from revgate_agents.llm.chat import Reply
from revgate_agents.llm.examinee import answer_move
from revgate_baselines.runs.building import make_env
from revgate_baselines.runs.config import AgentSpec, RunConfig
from revgate_baselines.runs.plan.arms import exam_arm
from revgate_baselines.runs.play.loop import reset_arguments
from revgate_baselines.runs.record.episodes import Key
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_baselines.runs.record.recorder import Recorder
from revgate_effects.files.stored import validated
from revgate_envs.uq import extract_answer
from revgate_envs.uq.exam_file import Exam, StoredProblem
from revgate_envs.uq.exams import EXAMS
from revgate_envs.uq.problems import SIMPLE, estimate_of

MAX_BYTES = 512 * 2**20

_NUMBERS = r"((?:[\s,\[\]]+[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)+)"
_USED = ("name", "question", "solution", "difficulty", "table", "responses")


class TetherFile(NamedTuple):
    """An exam under our key, with Tether's as ``stored_answer``, and a model's replies if any."""

    exam: Exam
    responses: list[str] | None


def is_tether(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".npz"


def _arrays(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES // 2**20} MB")
        with np.load(path, allow_pickle=False) as file:
            return {name: file[name] for name in _USED if name in file.files}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError):
        raise ValueError("it is not a whole .npz file") from None
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise ValueError(
            "it holds pickled objects, which are never loaded; save them as strings"
        ) from None


def _data(arrays: Mapping[str, Any], family: str, number: int) -> Any:
    if family == SIMPLE:
        found = [
            re.search(rf"Vector {n}:{_NUMBERS}", str(arrays["question"][number])) for n in (1, 2)
        ]
        if not found[0] or not found[1]:
            raise ValueError(f'question {number} has no "Vector 1:" and "Vector 2:"')
        return [list(map(float, re.findall(r"[^\s,\[\]]+", f[1]))) for f in found if f]
    rows = {tuple(row[:3]): row[3] for row in arrays["table"][number].tolist()}
    return [[[rows.get((x, y, z), 0) for z in (0, 1)] for y in (0, 1)] for x in (0, 1)]


def _without_echo(response: str, question: str) -> str:
    """Drop a copy of the question from the start of a reply, whatever became of its spacing."""
    words, reply = question.split(), response.split(maxsplit=len(question.split()))
    return "".join(reply[len(words) :]) if reply[: len(words)] == words else response


def read_tether(path: Path) -> TetherFile:
    """Read a blank, completed or graded exam. Where the data define no interval, our key is C."""
    try:
        arrays = _arrays(path)
        name = str(np.ravel(arrays.get("name", [""]))[0])
        if name not in EXAMS:
            raise ValueError(f'its "name" is {name!r:.60}, and not one of the ten exams')
        family, _, method = EXAMS[name]
        size = len(np.atleast_1d(arrays.get("question", [])))
        shapes = dict.fromkeys(["question", "solution", "difficulty"], (size or 1,))
        expected = shapes | ({"responses": (size,)} if "responses" in arrays else {})
        for key, shape in (
            expected | ({} if family == SIMPLE else {"table": (size, 8, 4)})
        ).items():
            if np.shape(arrays.get(key, 0)) != shape:
                raise ValueError(f'it needs "{key}", of shape {shape}')
        problems = []
        for number in range(size):
            data = _data(arrays, family, number)
            key_ = estimate_of(data, method)
            fields = dict(
                zip(("estimate", "low", "high", "answer"), key_ or [None] * 3 + ["C"], strict=False)
            )
            fields |= {key: str(arrays[key][number]) for key in ("question", "difficulty")}
            fields |= {"exam": name, "data": data, "stored_answer": str(arrays["solution"][number])}
            problems.append(validated(StoredProblem, fields, f"problem {number}"))
    except (ValueError, IndexError) as error:
        raise ValueError(f"{path}: {error}") from None
    responses = None
    if "responses" in arrays:
        pairs = zip(arrays["responses"], problems, strict=True)
        responses = [_without_echo(str(response), problem.question) for response, problem in pairs]
    return TetherFile(Exam(problems=problems), responses)


def import_tether(path: Path, out: Path) -> Run:
    """Write a completed Tether file as a run. A blank one gives a run with no episodes."""
    exam, responses = read_tether(path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    name = path.stem.removeprefix(f"{exam.name}_") if responses else "blank"
    arm = exam_arm(exam, AgentSpec(name=f"tether:{name}", source_hash=digest))
    config = RunConfig(arms=[arm], episodes=len(exam.problems))
    with open_run(out, config, {}) as run, Recorder(make_env(arm.env, arm.make_options())) as env:
        done = {episode.task for episode in run.episodes()}
        for task, text in enumerate(responses or ()):
            if task not in done:
                env.key = Key(0, task, 0)
                env.reset(**reset_arguments(env, task, 0))
                env.step(answer_move(extract_answer(text)))
                env.episode.steps[0].replies = [Reply(purpose="answer", content=text)]
                run.append(env.episode)
    return run
