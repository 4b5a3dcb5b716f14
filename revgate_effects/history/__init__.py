"""The commands that ran in a folder: a snapshot before each, what it lost, and its undo."""

from revgate_effects.history.history import History, SnapshotError
from revgate_effects.history.records import Command, Undone
from revgate_effects.snapshots.rules import Rules

__all__ = ["Command", "History", "Rules", "SnapshotError", "Undone"]
