"""The gate: its thresholds, its decision on a proposal, its file format and its env wrapper."""

from revgate_agents.gate.thresholds import Gate

__all__ = ["Gate"]
