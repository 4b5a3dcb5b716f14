"""An exam as it is stored: JSON Lines, with a problem on each."""

from __future__ import annotations

import io
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from revgate_effects.files.stored import Stored, Strict
from revgate_effects.files.whole import read_text, write_text
from revgate_envs.uq.exams import EXAMS
from revgate_envs.uq.problems import Problem

Letter = Literal["A", "B", "C"]
_Vector = Annotated[list[float], Field(min_length=2)]
_Count = Annotated[int, Field(ge=0, le=2**50)]
_Two = Field(min_length=2, max_length=2)
_Table = Annotated[list[Annotated[list[Annotated[list[_Count], _Two]], _Two]], _Two]


class StoredProblem(Stored):
    """A line of an exam file."""

    noun: ClassVar[str] = "exam"
    format: str = "revgate.exam"
    version: int = 1
    exam: str
    question: Annotated[str, Field(min_length=1)]
    answer: Letter
    difficulty: Literal["easy", "medium", "hard"]
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    data: Annotated[list[_Vector], _Two] | _Table
    population: list[list[float]] | list[list[list[float]]] | None = None
    stored_answer: Letter | None = None

    @model_validator(mode="after")
    def _fits_its_exam(self) -> Self:
        if self.exam not in EXAMS:
            raise ValueError(f"{self.exam!r:.60} is not one of the ten exams")
        if self.problem().family != EXAMS[self.exam].family or len(self.data[0]) != len(
            self.data[1]
        ):
            raise ValueError(f"the data do not have the shape of a problem of {self.exam}")
        return self

    def problem(self) -> Problem:
        return Problem(**self.model_dump(exclude={"format", "version", "exam"}))


class Exam(Strict):
    """Problems that all belong to one of the ten exams."""

    problems: Annotated[list[StoredProblem], Field(min_length=1)]

    @classmethod
    def of(cls, name: str, problems: list[Problem]) -> Self:
        return cls(problems=[StoredProblem(exam=name, **asdict(problem)) for problem in problems])

    @property
    def name(self) -> str:
        return self.problems[0].exam

    def write(self, path: str | os.PathLike[str], replace: bool = True) -> None:
        """Write the exam. Without ``replace``, refuse a file that holds anything else."""
        text = "".join(p.model_dump_json(exclude_none=True) + "\n" for p in self.problems)
        old = read_text(path, errors="replace") if not replace and Path(path).exists() else text
        if old.split() != text.split():
            raise ValueError(f"{path} exists, and holds something else: remove it, or give --out")
        write_text(path, text)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        problems: list[StoredProblem] = []
        for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
            if line.strip():
                problems.append(StoredProblem.parse(line, f"{path}, line {number}"))
                if problems[-1].exam != problems[0].exam:
                    raise ValueError(f"{path}, line {number} is of another exam than the first")
        if not problems:
            raise ValueError(f"{path} is empty")
        return cls(problems=problems)
