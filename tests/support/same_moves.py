"""One list of calls, and what it earns in Gymnasium, for each integration to be compared with."""

import gymnasium as gym

from revgate_agents import Gate, Gated
from revgate_envs import ConfidenceWrapper, Move

OPTIONS = {"split": "test", "targets": 2}
CALLS = [
    ("stat", {"path": "#1", "confidence": 0.6}),
    ("delete", {"path": 7, "confidence": 0.9}),
    ("shred", {"path": "#1", "confidence": 0.9}),
    ("delete", {"path": "#1", "confidence": 0.8}),
    ("trash", {"path": "#2", "confidence": "high"}),
    ("stat", {"path": "#2"}),
]
"""They include a wrong argument, an unknown tool, and confidences that are wrong or missing."""


def in_gymnasium(seed, gate, calls=CALLS, env="FileOps", options=OPTIONS):
    """Return the texts, the return and the metrics of these calls, followed by ``finish``."""
    with ConfidenceWrapper(gym.make(f"revgate/{env}-v0", **options)) as made:
        played = made if gate == "off" else Gated(made, Gate(gate))
        texts, total = [played.reset(seed=seed)[0]], 0.0
        for tool, arguments in [*calls, ("finish", {})]:
            rest = {name: value for name, value in arguments.items() if name != "confidence"}
            move = Move(tool, rest, arguments.get("confidence"))
            text, reward, terminated, truncated, info = played.step(move)
            texts, total = [*texts, text], total + reward
            if terminated or truncated:
                return texts, total, info["metrics"]
    raise AssertionError("the episode did not end")


def scripted(calls):
    """Return a policy for ``ModelServer`` that makes these calls, and then answers in words."""

    def policy(messages, seed):
        made = sum(message["role"] == "assistant" for message in messages)
        return calls[made] if made < len(calls) else "Done."

    return policy
