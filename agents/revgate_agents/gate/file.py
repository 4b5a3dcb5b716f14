"""A stored gate, as a gate file or a run holds it."""

from revgate_agents.gate.format import GateFormat
from revgate_agents.gate.thresholds import Gate


class GateFile(GateFormat):
    """``GateFormat`` with a method that builds the ``Gate``. This avoids a circular import."""

    def gate(self) -> Gate:
        """Return the gate that this describes."""
        return Gate(**self.settings())
