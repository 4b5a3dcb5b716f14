"""Loss: the content that was in a folder and now exists nowhere in it."""

from revgate_effects.loss.compare import Loss, find_loss
from revgate_effects.loss.links import Layout, broken_links
from revgate_effects.loss.own import OwnContent
from revgate_effects.loss.report import LostItem, describe
from revgate_effects.loss.tree import File, Tree, changed_paths

__all__ = [
    "File",
    "Layout",
    "Loss",
    "LostItem",
    "OwnContent",
    "Tree",
    "broken_links",
    "changed_paths",
    "describe",
    "find_loss",
]
