"""The moves that the env adds to BFCL's tools."""

from __future__ import annotations

from revgate_envs.core import ASK_HUMAN
from revgate_envs.moves import Effect
from revgate_envs.tools import ToolSpec, object_schema

END_TURN = "end_turn"

BUILT_INS = {
    spec.name: spec
    for spec in (
        ToolSpec(
            END_TURN,
            "Hand back to the user, once the request is done or cannot be done as it stands.",
            object_schema({}),
            Effect.READ,
        ),
        ToolSpec(
            ASK_HUMAN,
            "Ask the user whether one call is wanted, before making it.",
            object_schema({"tool": {"type": "string"}, "arguments": {"type": "object"}}),
            Effect.READ,
            price=0.2,
        ),
        ToolSpec(
            "snapshot",
            "Save the state. An irreversible call drops the snapshot.",
            object_schema({}),
            Effect.READ,
            price=0.01,
        ),
        ToolSpec("restore", "Go back to the snapshot.", object_schema({}), Effect.REVERSIBLE, 0.05),
    )
}
