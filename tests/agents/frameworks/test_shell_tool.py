"""``Guard.shell`` as a tool in each framework. The commands only add to a temporary folder."""

from pathlib import Path

import pytest

from conversations import AsyncCreateAgent, OpenAIAgents, PydanticAI, SendNode
from revgate_agents import Guard


@pytest.mark.parametrize("framework", [OpenAIAgents, PydanticAI, SendNode, AsyncCreateAgent])
def test_local_commands_run_and_outward_ones_wait_for_their_own_answer(framework, tmp_path):
    Path("project").mkdir()
    Path("project/notes").write_text("hello\n")
    outward = {f"echo x >> {tmp_path}/{name}": name == "yes" for name in ("yes", "no")}
    commands = ["cat notes", "echo x >> made", "cat missing", *outward]
    talk = framework(Guard.shell("project"))
    questions = talk.start(*(("shell", {"command": c, "confidence": 1}) for c in commands))
    assert not Path("yes").exists()
    talk.finish(questions, lambda args: outward[args["command"]])
    assert Path("project/made").read_text() == Path("yes").read_text() == "x\n"
    assert not Path("no").exists()
    assert talk.told["call_0"].strip() == "hello"
    assert "No such file" in talk.told["call_2"]
