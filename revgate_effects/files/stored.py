"""What every stored format shares: a pydantic model with a name and a version, and clear errors."""

from __future__ import annotations

import json
import os
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from revgate_effects.files.versions import check_format
from revgate_effects.files.whole import read_text, write_text

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """A model in which a misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def validated(model: type[Model], data: Any, source: str) -> Model:
    """Build a model, or raise a one-line ``ValueError`` that names the source and the field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = f"; there are {', '.join(model.model_fields)}" if len(problem["loc"]) == 1 else ""
        message = f"no such setting{known}"
    place = ".".join(map(str, problem["loc"]))
    raise ValueError(f"{source}: {place}: {message}" if place else f"{source}: {message}")


class Stored(Strict):
    """A JSON document. A subclass gives ``format`` and ``version`` defaults, which it writes."""

    noun: ClassVar[str]
    format: str
    version: int

    @classmethod
    def parse(cls, text: str | bytes, source: str) -> Self:
        """Read one document. ``source`` names it in errors."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{source} is not valid JSON: {error}") from None
        return cls.from_data(data, source)

    @classmethod
    def from_data(cls, data: Any, source: str) -> Self:
        """Check the format and the version, and then the fields."""
        name, newest = cls.model_fields["format"].default, cls.model_fields["version"].default
        check_format(data, source, cls.noun, name, newest)
        return validated(cls, data, source)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        return cls.parse(read_text(path), str(path))

    def write(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.model_dump_json(indent=2) + "\n")
