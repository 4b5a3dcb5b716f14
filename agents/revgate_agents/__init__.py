"""Who acts: the gate, and scripted and LLM agents.

Importing this registers ``revgate/Gate-v0``, and loads neither torch nor an LLM client.
"""

import gymnasium

from revgate_agents.actor import Actor
from revgate_agents.gate import Gate
from revgate_agents.gated import Gated

__all__ = ["Actor", "Gate", "Gated"]

GATE_ENV = "revgate/Gate-v0"

gymnasium.register(GATE_ENV, "revgate_agents.gate_env:GateEnv")
