"""A guarded function is the same function: its defaults, limits and exceptions are its own."""

# ruff: noqa: B008

import asyncio
import warnings
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from desk import Desk, FakeCheckpoint
from revgate_agents import Guard


@pytest.mark.parametrize("target", ["tabel", "Table", "tables", "tble", "table ", "ot"])
def test_a_misspelt_target_is_a_warning(target):
    with pytest.warns(UserWarning, match="Did you mean '(table|to)'") as caught:
        Guard().tool(target=target)(lambda table, to: 0)
    assert caught[0].filename == __file__


def test_so_is_the_first_word_of_a_parameter():
    with pytest.warns(UserWarning, match="Did you mean 'table_name'"):
        Guard().tool(target="table")(lambda table_name: 0)


def test_a_schema_names_the_parameters_of_a_tool_that_takes_any():
    with pytest.warns(UserWarning, match="Did you mean 'table'"):
        Guard().tool(target="tabel", schema={"properties": {"table": {}}})(lambda **args: 0)


@pytest.mark.parametrize(
    ("target", "shown"), [("database", "database"), ("table", "t"), (lambda: "tabel", "tabel")]
)
def test_a_constant_that_was_meant_works_in_silence(target, shown):
    guard = Guard()
    with warnings.catch_warnings(action="error"):
        guard.tool(target=target)(lambda table, sql="": 0)("t")
    assert guard.pending()[0].target == shown


class Options(BaseModel):
    depth: int = 1


class Client:
    pass


def purge(
    path: str = Field(min_length=1),
    force: bool = Field(default=False),
    days: "int" = Field(30, ge=1, le=90, alias="age"),
    tags: list[str] = Field(default_factory=list),
    *,
    size: Annotated[int, Field(gt=0)] = 5,
    options: Options | None = Field(None),
    client: Client | None = Field(None),
):
    return path, force, days, tags, size, options, client


def test_a_field_gives_its_default_to_the_tool_its_rules_and_the_person():
    guard = Guard()
    guarded = guard.tool(lambda force: "irreversible" if force else "read")(purge)
    plain = "a", False, 30, [], 5, None, None
    assert guarded("a").value == guard.call("purge", {"path": "a"}).value == plain
    assert guarded("a").value[3] is not guarded("a").value[3]
    assert guard.call("purge", {"path": "a", "force": "false"}).value == plain
    guard.approve(guarded("a", True).id)
    assert guard.call("purge", {"path": "a", "force": True, "days": 30})
    client = Client()
    assert guarded("a", options={"depth": 2}, client=client).value[-2:] == (
        Options(depth=2),
        client,
    )


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({}, "missing a required argument: 'path'"),
        ({"path": ""}, "path: String should have at least 1"),
        ({"path": "a", "days": 91}, "days: Input should be less than or equal to 90"),
        ({"path": "a", "size": 0}, "size: Input should be greater than 0"),
        ({"path": "a", "other": 0}, "unexpected keyword"),
    ],
)
def test_a_fields_limits_are_enforced(args, words):
    guard = Guard()
    guarded = guard.tool("read")(purge)
    with pytest.raises((TypeError, ValueError), match=words):
        guarded(**args)
    outcome = guard.call("purge", args)
    assert (outcome.ran, words in outcome.message) == (False, True)


def exhausted(*_):
    raise StopIteration("no rows")


@pytest.mark.parametrize(("effect", "confidence"), [("read", None), ("reversible", 0.8)])
def test_a_tools_stop_iteration_comes_out_as_it_is(effect, confidence):
    guard = Guard(checkpoint=FakeCheckpoint([]), log="audit.jsonl")
    with pytest.raises(StopIteration, match="no rows"):
        guard.tool(effect)(exhausted)(confidence=confidence)
    assert [call.error for call in guard.log.calls()] == ["StopIteration"]


def test_so_does_a_stand_ins_and_a_checks_holds_the_call():
    with pytest.raises(StopIteration):
        Guard().tool(stand_in=exhausted)(lambda: 0)(confidence=0.8)
    for is_async in (False, True):
        outcome = Desk(checks=[exhausted], is_async=is_async).do("delete", 0.5)
        assert (outcome.status, type(outcome.error)) == ("held", StopIteration)


def test_a_coroutine_cannot_raise_it_so_there_it_is_the_cause():
    guard = Guard()
    guard.tool("read")(exhausted)
    with pytest.raises(RuntimeError) as caught:
        asyncio.run(asyncio.wait_for(guard.acall("exhausted"), 30))
    assert isinstance(caught.value.__cause__, StopIteration)
