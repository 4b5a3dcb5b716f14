"""Checkpoints, with which a ``Guard`` saves and restores a directory or a database."""
