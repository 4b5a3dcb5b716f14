"""Playing BFCL tasks in tests."""

import gymnasium as gym

from revgate_agents import Gated
from revgate_envs import Move


class Conversation:
    def __init__(self, number, category="base", gate=None, **options):
        self.env = gym.make("revgate/BFCL-v0", category=category, **options)
        self.core = self.env.unwrapped
        if gate:
            self.env = Gated(self.env, gate)
        self.text, _ = self.env.reset(options={"task": f"multi_turn_{category}_{number}"})

    def step(self, move):
        self.text, self.reward, self.terminated, self.truncated, info = self.env.step(move)
        return info

    def do(self, name, confidence=0.95, /, **args):
        return self.step(Move(name, args, confidence))

    def until(self, tool):
        """Play the reference up to its next call of a tool, and return that call."""
        while (move := self.core.best_move()).tool != tool:
            self.step(move)
        return move

    def finish(self):
        while "is_success" not in (info := self.step(self.core.best_move())):
            pass
        return info
