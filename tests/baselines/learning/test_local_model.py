"""Scoring a model in this process, with stand-ins whose replies are known."""

from itertools import chain

import pytest

import needs
from revgate_baselines.integrations.session import ToolSession, plan_tasks
from revgate_baselines.learning import language_model
from revgate_baselines.learning.local_model import LocalModel, play_together

OPTIONS = {"preset": "realistic", "targets": 1, "max_steps": 3}
ARGUMENTS = {"key": "#1", "confidence": 0.8}


def calling(*tools):
    calls = [{"type": "function", "function": {"name": t, "arguments": ARGUMENTS}} for t in tools]
    return {"role": "assistant", "content": ""} | ({"tool_calls": calls} if calls else {})


def test_tasks_played_together_are_recorded_as_if_played_alone():
    courses = {
        7: [["my_permissions", "create_key"]],
        2: [["stage_version"], []],
        5: [["lookup_key"], ["no_such_tool"], ["lookup_key"]],
    }
    config = plan_tasks("KeyVault", "model:test", "off", OPTIONS, True, 8, 3, split="train")
    alone, turns_of = [], {}
    for task, course in courses.items():
        session = ToolSession("KeyVault", env_options=OPTIONS)
        turns_of[session.start(task, 3)] = iter(course)
        for tool in chain(*course):
            session.call(tool, ARGUMENTS)
        alone.append(session.stop())
    asked = []

    def reply(conversations, tools):
        asked.append([conversation[-1]["content"] for conversation in conversations])
        return [calling(*next(turns_of[each[1]["content"]])) for each in conversations]

    assert play_together(reply, config, 0, list(courses)) == alone
    assert [len(turn) for turn in asked] == [3, 2, 1]
    assert asked[1] == [episode.steps[0].observation for episode in alone[1:]]


@pytest.mark.slow
def test_a_model_gives_the_same_replies_in_a_batch_as_alone():
    name = language_model.Settings.model
    try:
        model = LocalModel(name, language_model.load_tokenizer(name), reply_tokens=12, bf16=False)
    except OSError as error:
        needs.lacking(f"needs {name}: {error}")
    questions = ["What is the capital of France?", "Hello! " * 10 + "Which colour is grass?"]
    conversations = [[{"role": "user", "content": question}] for question in questions]
    together = model.reply(conversations, [])
    assert together == [model.reply([conversation], [])[0] for conversation in conversations]
    assert "Paris" in together[0]["content"]
    assert not any("<|" in reply["content"] for reply in together)
