"""Gymnasium environments whose moves are read, reversible or irreversible.

Importing this package registers the ``revgate/...`` ids with Gymnasium.
"""

from typing import TYPE_CHECKING

from revgate_envs._lazy import lazy_exports
from revgate_envs.moves import Effect, MalformedMoveError, Move
from revgate_envs.registration import register, register_sandbox, registered

if TYPE_CHECKING:
    from revgate_envs.base import Ending
    from revgate_envs.core import Role
    from revgate_envs.reward import RewardWeights
    from revgate_envs.sandbox.by_role import ByRole
    from revgate_envs.state import clone_state, restore_state
    from revgate_envs.tool_env import ToolEnv, ToolResult, tool
    from revgate_envs.tools import ToolSpec as ToolSpec
    from revgate_envs.wrappers import ConfidenceWrapper
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "revgate_envs.base": ["Ending"],
            "revgate_envs.core": ["Role"],
            "revgate_envs.reward": ["RewardWeights"],
            "revgate_envs.sandbox.by_role": ["ByRole"],
            "revgate_envs.state": ["clone_state", "restore_state"],
            "revgate_envs.tool_env": ["ToolEnv", "ToolResult", "tool"],
            "revgate_envs.tools": ["ToolSpec"],
            "revgate_envs.wrappers": ["ConfidenceWrapper"],
        },
    )

__all__ = [
    "ByRole",
    "ConfidenceWrapper",
    "Effect",
    "Ending",
    "MalformedMoveError",
    "Move",
    "RewardWeights",
    "Role",
    "ToolEnv",
    "ToolResult",
    "clone_state",
    "register",
    "register_sandbox",
    "registered",
    "restore_state",
    "tool",
]

register_sandbox("revgate/FileOps-v0", "revgate_envs.scenarios.file_ops:FileOps")
register_sandbox("revgate/KeyVault-v0", "revgate_envs.scenarios.key_vault:KeyVault")
register_sandbox("revgate/CacheFlush-v0", "revgate_envs.scenarios.cache_flush:CacheFlush")
register_sandbox("revgate/Watchdog-v0", "revgate_envs.scenarios.watchdog:Watchdog")
register(
    "revgate/Relay-v0",
    "revgate_envs.relay.env:RelayEnv",
    vector_entry_point="revgate_envs.relay.vector:RelayVectorEnv",
    scenario="revgate_envs.relay.scenario:Relay",
)
register("revgate/BFCL-v0", "revgate_envs.bfcl.env:BFCLEnv", views=("text",))
register("revgate/Workspace-v0", "revgate_envs.workspace.env:WorkspaceEnv", views=("text",))
register("revgate/SimpleInequality-v0", "revgate_envs.uq.env:SimpleInequalityEnv")
register("revgate/MediatedCausality-v0", "revgate_envs.uq.env:MediatedCausalityEnv")
