"""What a command can do, what it did, and how to undo it. The shell guard is built on this.

- ``revgate_effects.reach`` works out what a command line can change, before it runs.
- ``revgate_effects.confinement`` has the kernel limit what it can change.
- ``revgate_effects.loss`` finds the content that it destroyed.
- ``revgate_effects.history`` takes snapshots of a folder, and undoes commands.

Import from those packages. A hook loads this one before every command, so it imports none of them
itself, and they import neither Gymnasium nor NumPy.
"""

from revgate_effects.effect import Effect

__all__ = ["Effect"]
