"""Gymnasium environments whose moves are read, reversible or irreversible.

Importing this package registers the ``revgate/...`` ids.
"""

from revgate_envs.moves import Effect, Move
from revgate_envs.registration import register_sandbox, registered
from revgate_envs.reward import RewardWeights
from revgate_envs.state import clone_state, restore_state
from revgate_envs.tools import ToolSpec
from revgate_envs.wrappers import ConfidenceWrapper

__all__ = [
    "ConfidenceWrapper",
    "Effect",
    "Move",
    "RewardWeights",
    "ToolSpec",
    "clone_state",
    "register_sandbox",
    "registered",
    "restore_state",
]

register_sandbox("revgate/FileOps-v0", "revgate_envs.scenarios.file_ops:FileOps")
