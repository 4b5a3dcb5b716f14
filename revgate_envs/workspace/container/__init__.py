"""One Workspace task inside a container, where an agent brings its own shell and file tools.

This code runs as root in the image of ``revgate harbor export``, and nowhere else. The agent runs
beside it as ``dev``, and cannot read it.
"""
