"""The gate: its thresholds, its file, what it does with a proposal, and its place before an env."""

from revgate_agents.gate.thresholds import Gate

__all__ = ["Gate"]
