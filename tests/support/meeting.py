"""A family whose one command returns only when several episodes are running it at once."""

import threading

from revgate_envs.workspace.families.backed_up_files import BackedUpFiles
from revgate_envs.workspace.service import Service

PARTIES = 8
OPTIONS = {"families": "meeting:Meeting", "limits": {"seconds": 180}}
_ALL_HERE = threading.Barrier(PARTIES, timeout=120)


class Room(Service):
    """A place to meet."""

    client = "room"

    def do_wait(self):
        """Wait for the others."""
        _ALL_HERE.wait()
        return "All are here."


class Meeting(BackedUpFiles):
    name = "meeting"

    def build(self, world):
        super().build(world)
        world.serve(Room())
