"""Workspace-v0 in Harbor: exporting its tasks, and importing jobs as runs."""
