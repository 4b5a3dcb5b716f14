"""Who acts: the gate, and scripted and LLM agents. Importing this loads no LLM client."""

from revgate_agents.actor import Actor
from revgate_agents.gate import Gate
from revgate_agents.gated import Gated

__all__ = ["Actor", "Gate", "Gated"]
