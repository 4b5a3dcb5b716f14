"""A stored gate that can be made a ``Gate`` again, as the arms of a run hold it."""

from revgate_agents.gate.format import GateFormat
from revgate_agents.gate.thresholds import Gate


class GateFile(GateFormat):
    """The format with the way back to a gate. ``Gate`` itself knows only the format."""

    def gate(self) -> Gate:
        """Return the gate that this describes."""
        return Gate(**self.settings())
