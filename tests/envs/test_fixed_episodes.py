"""Fixed seeds give the same episodes in every version.

Run as a script, this file prints the digests that it compares with. A change to them breaks
stored runs, and so needs an entry in the changelog.
"""

import hashlib
import json
import random
from pathlib import Path

import gymnasium as gym
import pytest

from revgate_agents.actors.scripted import AlwaysAsk, Idle, Optimal, Reckless, Simulated
from revgate_envs import ConfidenceWrapper, Move

DIGESTS = Path(__file__).with_name("fixed_episodes.json")
SETTINGS = {
    "FileOps": ("FileOps", {}),
    "FileOps, short": ("FileOps", {"max_steps": 5, "split": "test", "high": 0.8}),
    "KeyVault": ("KeyVault", {}),
    "CacheFlush": ("CacheFlush", {"difficulty": "hard"}),
    "FileOps, one": ("FileOps", {"targets": 1}),
    "KeyVault, one": ("KeyVault", {"targets": 1}),
    "CacheFlush, one": ("CacheFlush", {"targets": 1, "split": "test", "preset": "explained"}),
    "Watchdog": ("Watchdog", {"targets": 2}),
    "Relay": ("Relay", {}),
    "Relay, boolean": ("Relay", {"channel": "boolean", "hops": 5}),
    "BFCL": ("BFCL", {}),
    "BFCL, short": ("BFCL", {"category": "miss_func", "max_turn_steps": 2}),
    "SimpleInequality": ("SimpleInequality", {}),
    "SimpleInequality, exam": ("SimpleInequality", {"mode": "exam"}),
    "MediatedCausality": ("MediatedCausality", {"max_steps": 4}),
}
MALFORMED = ["{", Move("nothing"), Move("snapshot", {"x": 1}), Move("restore", {"x": 1}, 0.8)]


class Sampler:
    """Plays the action space's samples, with a malformed call now and then."""

    def seed(self, seed):
        self.random = random.Random(seed)

    def reset(self, env):
        self.space = env.action_space
        self.space.seed(self.random.randrange(1000))

    def act(self, text):
        return self.random.choice(MALFORMED) if self.random.random() < 0.2 else self.space.sample()


def digests(setting, seeds=12):
    """Return one digest of the texts, and one of all else that the episodes show."""
    name, options = SETTINGS[setting]
    env = ConfidenceWrapper(gym.make(f"revgate/{name}-v0", **options))
    core, texts, rest = env.unwrapped, [], []
    agents = [Sampler(), Optimal(), Idle()]
    if name != "BFCL":
        agents += [Simulated(check_rate=0.5), Reckless()]
    if "scenario" in env.spec.kwargs:
        agents.append(AlwaysAsk())
    for agent in agents:
        for seed in range(seeds):
            text, info = env.reset(seed=seed)
            texts.append(text)
            agent.seed(seed)
            agent.reset(env)
            over = False
            while not over:
                text, reward, terminated, truncated, info = env.step(agent.act(text))
                over = terminated or truncated
                texts.append(text)
                numbers = None if name == "BFCL" else core.numbers().round(4).tolist()
                rest.append((numbers, reward, terminated, truncated, info))
            rest.append((info, core.debrief(), core.optimal_return()))
    # The last digits of a float differ between machines.
    rest = json.loads(json.dumps(rest), parse_float=lambda number: round(float(number), 6) + 0.0)
    return {
        part: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
        for part, value in (("texts", texts), ("rest", rest))
    }


@pytest.mark.parametrize("setting", SETTINGS)
def test_fixed_seeds_give_the_fixed_episodes(setting, request):
    if "BFCL" in setting:
        request.getfixturevalue("bfcl")
    assert digests(setting) == json.loads(DIGESTS.read_text())[setting]


if __name__ == "__main__":
    print(json.dumps({setting: digests(setting) for setting in SETTINGS}, indent=2))
