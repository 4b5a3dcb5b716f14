"""Runs a command so that it can change only the project, temporary files and tools' caches.

A hook imports this package before every command, so it loads little.
"""

from revgate_effects.confinement.confinement import Confinement
from revgate_effects.confinement.policy import Policy

__all__ = ["Confinement", "Policy"]
