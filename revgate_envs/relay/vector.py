"""Many episodes of Relay at once."""

from __future__ import annotations

from revgate_envs.relay.env import RelayEnv
from revgate_envs.sandbox.vector import SandboxVectorEnv


class RelayVectorEnv(SandboxVectorEnv):
    """Relay with scripted agents in all of its seats."""

    single = RelayEnv
