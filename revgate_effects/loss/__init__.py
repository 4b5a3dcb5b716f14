"""Loss: the content that was in a folder and now exists nowhere in it."""

from revgate_effects.loss.compare import Loss, find_loss
from revgate_effects.loss.own import OwnContent
from revgate_effects.loss.report import LostItem, describe
from revgate_effects.loss.tree import File, Tree, changed_paths

__all__ = [
    "File",
    "Loss",
    "LostItem",
    "OwnContent",
    "Tree",
    "changed_paths",
    "describe",
    "find_loss",
]
