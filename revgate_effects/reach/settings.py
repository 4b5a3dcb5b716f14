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
    """The fields of a ``[programs.NAME]`` table in ``revgate.toml``, and of a built-in rule.

    NAME is a program and any subcommands, with ``|`` between alternatives and ``*`` as a wildcard
    in subcommands. The table extends the built-in rule of that name. Give flags and words as a
    list, or as one string with spaces.

    What decides the reach:

    - ``reach`` is "read", "local" or "outward". ``why`` completes the reason, as in "changes a
      remote repository". Subcommands inherit both.
    - ``only_adds``: it is local, but removes and overwrites nothing.
    - ``read_flags``, ``local_flags``, ``outward_flags``: flags that give it that reach. ``-X=POST``
      matches a flag with that value.
    - ``read_words``, ``local_words``, ``outward_words``: patterns for operands that do so.
    - ``read_operands``: with at most this many operands it only reads, as ``git branch`` does with
      none.
    - ``harmless``: patterns for flags and operands that do not count, such as ``-X=GET``.
    - ``sending_flags``: flags with which it sends data to its operands, which are addresses. That
      is outward, unless they are all a local dev server's.
    - ``operates_guard``: it controls the guard, so only a person may run it.

    Which files it touches:

    - ``removes``, ``overwrites``, ``edits``, ``creates``: the operands that it changes in that way:
      "all", "first", "last", "after_first", "existing", "inside" or "none". With ``in_folder`` it
      may change other files too.
    - ``append_flags`` make it only add to those operands, and ``check_flags`` leave them alone.
    - ``copies``: it acts like ``cp`` ("copy"), ``mv`` ("move") or ``ln`` ("link"). ``target_flags``
      name the destination.
    - ``output_flags``, ``folder_flags``, ``command_flags``: flags whose value is a file to write, a
      folder to work in, or a command to run.
    - ``default_operand`` is used when there is none. ``looks`` is false if the operands are not
      paths that it reads.
    - ``repository``: it changes the nearest folder above that has this entry, such as ``.git``.
      ``folder_variables`` name other folders that it changes.
    - ``new_folder``: its first operand is a folder that it creates.
    - ``needs``: what it gets when confined: "credentials", "registries", "processes" or "store".

    How its arguments are parsed:

    - ``value_flags`` take a value. ``attached_flags`` take an optional one, with no space.
    - ``single_dash``: long flags have one dash. ``exact_flags``: they cannot be abbreviated.
    - ``flags_first``: flags end at the first operand. ``global_flags``: they also apply to
      subcommands.
    - ``targets``: each operand is a subcommand of its own, as with ``make``.
    - ``wraps``: another command follows after this many operands. With ``as_root`` it runs as
      another user.
    - ``in_project``: the rule also holds for a project's own file of this name.
    - ``workspace_flags`` choose a package, as with ``npm -w``.
    - ``prints``: the kind of output, such as "paths", for when the line uses it.
    - ``reader``: the code that reads its own language, such as "sed" or "database".
      ``script_flags``, ``dialect``, ``database_file`` and ``other_syntax`` are its settings.
    """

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
    """The ``[shell]`` table."""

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
    """Folders outside the root in which a change counts as local. No snapshot covers them."""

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
