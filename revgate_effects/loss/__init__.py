"""Loss: the content that was in a folder and now exists nowhere in it."""

from revgate_effects.loss.compare import Loss as Loss
from revgate_effects.loss.compare import find_loss
from revgate_effects.loss.own import OwnContent as OwnContent
from revgate_effects.loss.report import LostItem as LostItem
from revgate_effects.loss.report import describe as describe
from revgate_effects.loss.tree import File as File
from revgate_effects.loss.tree import Tree as Tree
from revgate_effects.loss.tree import changed_paths as changed_paths

__all__ = ["find_loss"]
