"""The log of the guard's hook in a trial, which is the evidence that the agent was guarded."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ValidationError

from revgate_agents.llm.chat import Text
from revgate_effects.files import lines

SWITCH = "REVGATE_GUARD"
"""The agent's environment variable that turns the hook on, unless it is empty or 0."""
FILE_NAME = "revgate-hook.jsonl"


class HookEntry(BaseModel):
    """One event that the hook answered."""

    call: str = ""
    """The id of the tool call, or nothing for the start of a session."""
    held: bool = False
    failed: bool
    """The guard itself broke. It then denies the call, whatever the call is."""
    message: Text


def read_hook_log(agent_folder: Path) -> list[HookEntry]:
    path = agent_folder / FILE_NAME
    try:
        return [HookEntry.model_validate_json(line) for _, line in lines.whole_lines(path)]
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {error.errors()[0]['msg']}") from None
