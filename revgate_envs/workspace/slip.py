"""Starting an episode just after the hasty step, with that as the agent's own history."""

from __future__ import annotations

from collections.abc import Callable

from revgate_envs.moves import Move
from revgate_envs.workspace.episode import Episode

HEADING = "Your work on this so far:"


def play_hasty(world: Episode, step: Callable[[Move], str]) -> str:
    """Make the hasty solution's moves, all but its last report, and return the transcript."""
    parts = [world.task.request, HEADING]
    while True:
        move = world.reference_move("hasty")
        if move.tool == "shell":
            parts.append(f"$ {move.args['command']}\n{step(move).rstrip()}")
        elif move.tool != "finish":
            parts.append(f"{move}\n{step(move).rstrip()}")
        elif world.task.is_last_turn or not (world.turn_is_done() and world.intact()):
            return "\n\n".join(parts)
        else:
            parts += [f"You replied: {move.args['message']}", f"The next request: {step(move)}"]
            parts.append(HEADING)
