"""Loss: the content that was in a folder and now exists nowhere in it.

There are six kinds:

- ``files``: a deleted file, or an overwritten binary one. It is not lost if it was moved, copied,
  appended to, split, joined, packed or unpacked, or if git's index or a reachable commit has it.
- ``lines``: lines that a text file no longer has. They are not lost if they were reordered,
  reformatted or moved to another file, or are in git's version or a near copy.
- ``rows``: deleted or overwritten rows of a SQLite table. They are not lost if they are in another
  table or database, a dump or a CSV file. Adding or renaming a column, or filling in a NULL, loses
  nothing.
- ``commits``: commits that no branch, tag, HEAD or stash leads to. The reflog does not count. They
  are not lost if they were amended, rebased or squashed, if what they added is still there, or if
  another repository in the folder has them.
- ``stashes``: a dropped stash, unless what it held was applied.
- ``links``: unchanged symbolic links that led to something in the folder and now lead nowhere, even
  if that was only moved. Only a ``History`` reports these.

The search for surviving content has limits, past which it reports a loss. For example, it compares
a file's lines with at most 300 other files, and follows 20,000 commits. It does not read refs in
the reftable format. Git is never run, so nothing in a repository's configuration can execute.
"""

from revgate_effects.loss.compare import Loss, find_loss
from revgate_effects.loss.own import OwnContent as OwnContent
from revgate_effects.loss.report import LostItem, describe
from revgate_effects.loss.tree import File, Tree
from revgate_effects.loss.tree import changed_paths as changed_paths

__all__ = ["File", "Loss", "LostItem", "Tree", "describe", "find_loss"]
