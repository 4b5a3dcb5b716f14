"""What an action can do, what it did, and the way back.

A hook starts this package before every command, so it imports neither Gymnasium nor NumPy.
"""

from revgate_effects.effect import Effect

__all__ = ["Effect"]
