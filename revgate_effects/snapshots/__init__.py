"""One store and one undo, over a folder or a tree in memory."""
