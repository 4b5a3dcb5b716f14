import gymnasium as gym
import pytest

from model_server import strict_problem
from revgate_agents.llm.prompts import system_prompt
from revgate_agents.llm.schema import decision_schema, restore_arguments
from revgate_envs import Effect, ToolSpec
from worlds import SANDBOXES

LOOSE = {
    "type": "object",
    "properties": {
        "ticket": {"type": "integer", "default": 1},
        "updates": {"type": "object"},
        "tags": {"type": "array", "items": {"type": "object", "additionalProperties": True}},
        "anything": {},
        "owner": {"type": "object", "properties": {"name": {"type": "string"}}},
        "note": {"type": "string"},
    },
    "required": ["ticket", "updates"],
}


def tool(name, parameters):
    return ToolSpec(name, "Does it.", parameters, Effect.READ)


@pytest.mark.parametrize("name", SANDBOXES)
def test_each_envs_schema_is_a_strict_union_over_its_tools(name):
    tools = gym.make(f"revgate/{name}-v0").unwrapped.tools
    schema = decision_schema(tools)
    assert strict_problem(schema) is None
    branches = schema["properties"]["call"]["anyOf"]
    assert [branch["properties"] for branch in branches] == [{t.name: t.parameters} for t in tools]


def test_open_dictionaries_and_optional_arguments_go_there_and_back():
    assert strict_problem(LOOSE) is not None
    assert strict_problem(decision_schema([tool("edit", LOOSE), tool("make", LOOSE)])) is None
    written = {
        "ticket": 7,
        "updates": '{"status": "open"}',
        "tags": ['{"a": 1}'],
        "anything": "plain words",
        "owner": {"name": None},
        "note": None,
    }
    assert restore_arguments(LOOSE, written) == {
        "ticket": 7,
        "updates": {"status": "open"},
        "tags": [{"a": 1}],
        "anything": "plain words",
        "owner": {},
    }


def test_past_the_limits_there_is_no_schema():
    deep = {"type": "string"}
    for _ in range(12):
        deep = {"type": "object", "properties": {"inner": deep}, "required": ["inner"]}
    assert decision_schema([tool("deep", deep)]) is None
    assert decision_schema([tool(f"t{n}", LOOSE) for n in range(700)]) is None


STRING, NULL = {"type": "string"}, {"type": "null"}


@pytest.mark.parametrize("text", ["2024", "null", "true", "[1]", '"quoted"'])
@pytest.mark.parametrize("required", [[], ["x"]])
@pytest.mark.parametrize(
    "union",
    [
        {"type": ["string", "null"]},
        {"anyOf": [STRING, NULL]},
        {"oneOf": [{"type": "integer"}, {"anyOf": [STRING, NULL]}]},
    ],
)
def test_a_string_in_a_union_stays_a_string(union, required, text):
    parameters = {"type": "object", "properties": {"x": union}, "required": required}
    assert strict_problem(decision_schema([tool("find", parameters)])) is None
    assert restore_arguments(parameters, {"x": text}) == {"x": text}


@pytest.mark.parametrize(
    ("members", "written", "meant"),
    [
        ([{"type": "object"}, NULL], '{"a": 1}', {"a": 1}),
        ([{"type": "object"}, STRING], '{"a": 1}', {"a": 1}),
        ([{"type": "object"}, STRING], "2024", "2024"),
        ([{"type": "array", "items": {"type": "object"}}, NULL], ['{"a": 1}'], [{"a": 1}]),
        ([{"type": "object", "properties": {"a": STRING}}, NULL], {"a": None}, {}),
    ],
)
def test_other_unions_go_there_and_back(members, written, meant):
    parameters = {"type": "object", "properties": {"x": {"anyOf": members}}}
    assert strict_problem(decision_schema([tool("find", parameters)])) is None
    assert restore_arguments(parameters, {"x": written}) == {"x": meant}


def test_the_prompt_names_a_unions_members_and_can_leave_out_effects():
    tools = [tool("find", {"type": "object", "properties": {"x": {"anyOf": [STRING, NULL]}}})]
    assert "- find(x?: string | null) [read]: Does it." in system_prompt("", tools)
    assert "- find(x?: string | null): Does it." in system_prompt("", tools, effects=False)
