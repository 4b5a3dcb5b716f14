"""The commands that ran in a folder: a snapshot before each, its loss after, and undo."""

from revgate_effects.checkpoints.objects import default_store
from revgate_effects.history.history import History, SnapshotError
from revgate_effects.history.records import Command, Undone
from revgate_effects.history.rules import LeftOut, Rules

__all__ = ["Command", "History", "LeftOut", "Rules", "SnapshotError", "Undone", "default_store"]
