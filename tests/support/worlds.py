"""Episodes whose hidden truth a test chooses."""

import gymnasium as gym

from revgate_agents import Gated
from revgate_envs import ConfidenceWrapper, Move

SANDBOXES = ["FileOps", "KeyVault", "CacheFlush", "Watchdog", "Relay"]


class Episode:
    """``episode.do("stat", 0.8)`` calls a tool on the first target, and returns the step's info."""

    def __init__(
        self, *cases, name="FileOps", cue="logged", stakes=6, gate=None, seed=0, **options
    ):
        self.env = ConfidenceWrapper(gym.make(f"revgate/{name}-v0", targets=len(cases), **options))
        if gate:
            self.env = Gated(self.env, gate)
        self.core = self.env.unwrapped
        targets = [{"case": case, "cue": cue, "stakes": stakes} for case in cases]
        self.text, _ = self.env.reset(seed=seed, options={"targets": targets})
        self.total = 0.0

    def do(self, tool, confidence=0.95, on="#1", **args):
        if tool != "finish":
            args[self.core.scenario.key] = on
        return self.step(Move(tool, args, confidence))

    def step(self, action):
        self.text, self.reward, self.terminated, self.truncated, info = self.env.step(action)
        self.total += self.reward
        return info
