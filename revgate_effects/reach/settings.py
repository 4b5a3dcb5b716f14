"""Checks an owner's ``revgate.toml``. The built-in rules have the same fields."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StringConstraints,
    field_validator,
)

from revgate_effects import history
from revgate_effects.files.stored import Strict, validated
from revgate_effects.files.whole import read_text, read_toml
from revgate_effects.reach.readers import READERS

Level = Literal["read", "local", "outward"]


def _without_flags(name: str) -> str:
    if any(word.startswith("-") for word in name.split()):
        raise ValueError(f"{name!r} has a flag: list flags in a [programs] table, as outward_flags")
    return name


Pattern = Annotated[str, StringConstraints(pattern=r"\S")]
Name = Annotated[Pattern, AfterValidator(_without_flags)]
Words = list[str] | str
Operands = Literal["all", "first", "last", "after_first", "existing", "inside", "none"]


class ProgramRule(Strict):
    """What is known of a program or subcommand. docs/shell.md explains the fields."""

    reach: Level = "local"
    why: str = ""
    only_adds: StrictBool = False

    value_flags: Words = ""
    attached_flags: Words = ""
    read_flags: Words = ""
    local_flags: Words = ""
    outward_flags: Words = ""
    append_flags: Words = ""
    output_flags: Words = ""
    folder_flags: Words = ""
    command_flags: Words = ""
    script_flags: Words = ""
    target_flags: Words = ""
    workspace_flags: Words = ""
    sending_flags: Words = ""
    check_flags: Words = ""
    harmless: Words = ""
    single_dash: StrictBool = False
    exact_flags: StrictBool = False
    global_flags: StrictBool = False
    flags_first: StrictBool = False

    read_words: Words = ""
    local_words: Words = ""
    outward_words: Words = ""
    read_operands: Annotated[StrictInt, Field(ge=0)] = 0
    default_operand: str = ""
    targets: StrictBool = False
    looks: StrictBool = True
    removes: Operands = "none"
    overwrites: Operands = "none"
    edits: Operands = "none"
    creates: Operands = "none"
    copies: Literal["copy", "move", "link"] = "copy"
    in_folder: StrictBool = False
    repository: str = ""
    folder_variables: Words = ""

    new_folder: StrictBool = False
    in_project: StrictBool = False
    needs: Literal["credentials", "registries", "processes", "store"] = "credentials"

    wraps: Annotated[StrictInt, Field(ge=0)] = 0
    as_root: StrictBool = False
    operates_guard: StrictBool = False
    prints: str = ""
    reader: str = ""
    other_syntax: StrictBool = False
    dialect: Literal["sqlite", "postgres", "mysql", "duckdb"] = "sqlite"
    database_file: StrictBool = False

    @field_validator("reader")
    @classmethod
    def _is_a_reader(cls, name: str) -> str:
        if name not in READERS:
            raise ValueError(f"must be one of {', '.join(READERS)}")
        return name


class ShellSettings(Strict):
    allow: list[Pattern] = Field(default_factory=list)
    """Patterns of outward commands that run without a person."""
    gate: StrictFloat | StrictInt | str | None = None
    """A threshold, or a gate's file."""
    confine: StrictBool = True
    """Whether reads and local commands run confined."""
    unconfined: list[Pattern] = Field(default_factory=list)
    """Whole command lines that run without confinement."""
    share: list[Pattern] = Field(default_factory=list)
    """The credentials that confined commands get: paths, and patterns for variables' names."""
    scratch: list[Annotated[str, StringConstraints(pattern=r"^[/~]")]] = Field(default_factory=list)

    @field_validator("gate")
    @classmethod
    def _is_a_threshold(cls, gate: float | str) -> float | str:
        if not isinstance(gate, str) and not 0 < gate <= 1:
            raise ValueError("must be above 0 and at most 1, or name a gate's file")
        return gate


class Settings(Strict):
    version: StrictInt = 1
    shell: ShellSettings = Field(default_factory=ShellSettings)
    reach: dict[Level, list[Name]] = Field(default_factory=dict)
    programs: dict[Name, ProgramRule] = Field(default_factory=dict)
    snapshots: history.Rules = Field(default_factory=history.Rules)

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != 1:
            raise ValueError(f"it is {version}, and this revgate reads version 1: upgrade revgate")
        return version


def read_settings(path: str) -> dict[str, Any]:
    """The checked content of a ``revgate.toml``, as plain data, or a ``ValueError``.

    A gate's file is read now, so that it is guarded from changes just as the settings are.
    """
    settings = validated(Settings, read_toml(path), path)
    document = settings.model_dump(mode="json", exclude_unset=True)
    if isinstance(gate := settings.shell.gate, str):
        file = Path(path).parent / Path(gate).expanduser()
        if not file.is_file():
            raise ValueError(f"{path}: shell.gate: {gate!r} is no file; a number takes no quotes")
        document["shell"]["gate_text"] = read_text(file)
    return document
