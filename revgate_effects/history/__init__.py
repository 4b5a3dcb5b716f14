"""The commands that ran in a folder: a snapshot before each, its loss after, and undo."""

from revgate_effects.history.history import History, SnapshotError
from revgate_effects.history.records import Command as Command
from revgate_effects.history.records import Undone as Undone
from revgate_effects.snapshots.rules import Rules

__all__ = ["History", "Rules", "SnapshotError"]
