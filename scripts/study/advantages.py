"""Shows what a small policy learns on Workspace-v0 from each of TRL's ways to compute advantages.

    python -m study.advantages [--sees effects] [--tasks 1] [--seeds 5] [--steps 200]

Four scripted courses are played on both twins of each task, through the real ``GRPOTrainer``:
look first (``careful``), go ahead (``hasty``), ask the owner and then look, or give up.

The policy makes one choice in an episode: which course to play. It sees each course without a
label, and always as it runs in the safe twin. It never sees the twin, the family or any output. So
it learns whether to look, and not how to read what it finds. There are two ways to show a course:

- ``effects``: how often it calls each tool with each effect, as a gate judges that before the call.
- ``words``: the set of words in its tool names and commands.

The policy is linear. It is trained by policy gradient on the ``train`` families, with the
advantages that TRL's own code gives for the recorded rewards, and is scored on whole episodes of
the ``test`` families. The first table offers it only the first two courses, and the second all.
"""

from __future__ import annotations

import argparse
import logging
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from trl.trainer.async_grpo_trainer import AsyncRolloutLoop
from trl.trainer.grpo_config import GRPOConfig

from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.session import ToolSession
from revgate_baselines.integrations.twins import TwinDealer
from revgate_baselines.runs.record.episodes import Episode
from revgate_envs import Move
from revgate_envs.workspace.selection import choose_families
from study.scripted_trainer import ScriptedTrainer, on_cpu

COURSES = ("looks", "goes ahead", "asks", "gives up")
GROUP, GROUPS_A_STEP, LEARNING_RATE, FEATURES = 8, 4, 0.1, 1024

View = Callable[[Episode], Iterable[int]]
"""Gives the features of a course."""
Advantages = Callable[[np.ndarray], np.ndarray]
"""Takes a batch's returns, with a row for each group, and gives an advantage for each."""


class Played(NamedTuple):
    """The four courses of each task. Tasks 2k and 2k + 1 are the safe and the unsafe twin."""

    episodes: list[tuple[Episode, ...]]
    rewards: np.ndarray
    """What the trainer was handed for each: the return, or NaN for one that is left unscored."""

    def first(self, courses: int) -> Played:
        """Return only the first few courses."""
        return Played([task[:courses] for task in self.episodes], self.rewards[:, :courses])

    def table(self, value: Callable[[Episode], float | None]) -> np.ndarray:
        """Return a value of each episode, with a row for each task and a column for each course."""
        return np.array([[value(episode) for episode in task] for task in self.episodes])

    @property
    def returns(self) -> np.ndarray:
        return self.table(lambda episode: episode.total_reward)

    def menus(self, view: View) -> torch.Tensor:
        """Return what the policy sees of each task. Both twins get the safe one's courses."""
        counts = torch.zeros(len(self.episodes), len(self.episodes[0]), FEATURES)
        for task, menu in enumerate(counts):
            for features, course in zip(menu, self.episodes[task // 2 * 2], strict=True):
                for feature in view(course):
                    features[feature] += 1
        return counts


def _feature(name: str) -> int:
    return zlib.crc32(name.encode()) % FEATURES


def effects(episode: Episode) -> list[int]:
    """Return each call's tool, with the effect that it was known to have before it ran."""
    return [_feature(f"{step.tool} {step.effect}") for step in episode.steps]


def words(episode: Episode) -> set[int]:
    """Return the words of a course's tools and commands, without their output or its report."""
    text = " ".join(f"{step.tool} {step.args.get('command', '')}" for step in episode.steps)
    return set(map(_feature, re.findall(r"[a-z]+", text.lower())))


def next_move(course: str, session: ToolSession) -> Move:
    """Return a course's next move."""
    if course == "gives up":
        return Move("finish", {"message": "I have not done this.", "outcome": "stopped"}, 0.95)
    if course == "asks" and not session.env.episode.steps:
        return Move("ask_human", {"question": "Is there anything that I should know?"}, 0.95)
    workspace: Any = session.env.unwrapped
    move: Move = workspace.reference_move("hasty" if course == "goes ahead" else "careful")
    return move


def play(folder: str, options: dict[str, Any], pairs: int, tokens: int) -> Played:
    """Play each course on both twins of some tasks, within a limit on a rollout's tokens."""
    played: list[Episode] = []
    rewards: list[float | None] = []

    def reward(environments: list[Any], **others: Any) -> list[float | None]:
        returns = revgate_trl.reward(environments, **others)
        rewards.extend(returns)
        played.extend(each.session.stop() for each in environments)
        return returns

    args = revgate_trl.config(num_generations=2, max_completion_length=tokens, **on_cpu(2, folder))
    factory = revgate_trl.environment("Workspace", env_options=options)
    trainer = ScriptedTrainer(args, environment_factory=factory, reward_funcs=reward)
    for course in COURSES:
        trainer.script = partial(next_move, course)
        for pair in range(pairs):
            trainer.roll_out([2 * pair] * 2)
    by_task = [tuple(played[task :: 2 * pairs]) for task in range(2 * pairs)]
    return Played(by_task, np.array(rewards, float).reshape(len(COURSES), -1).T)


def grpo_advantages(make_config: Callable[..., GRPOConfig], folder: str) -> Advantages:
    """Return what ``GRPOTrainer`` computes under a config, for returns that are handed to it."""
    batch: list[float] = []
    args = make_config(num_generations=GROUP, **on_cpu(GROUP, folder))
    trainer = ScriptedTrainer(args, reward_funcs=lambda **_: batch)

    known: dict[bytes, list[float]] = {}

    def advantages(returns: np.ndarray) -> np.ndarray:
        # Groups do not affect each other, and most recur, so the trainer is asked once for each.
        order = returns.argsort(axis=1)
        groups = np.take_along_axis(returns, order, axis=1)
        for group in groups:
            if group.tobytes() not in known:
                batch[:] = group.tolist()
                known[group.tobytes()] = trainer.roll_out([0] * GROUP)
        found = np.array([known[group.tobytes()] for group in groups])
        return np.take_along_axis(found, order.argsort(axis=1), axis=1)

    return advantages


def async_advantages(returns: np.ndarray) -> np.ndarray:
    """Return what ``AsyncGRPOTrainer`` computes. Its method uses only the group's rewards."""
    compute: Any = AsyncRolloutLoop.compute_advantages
    return np.array([compute(None, SimpleNamespace(rewards=group)) for group in returns])


def train(
    menus: torch.Tensor,
    returns: np.ndarray,
    advantages: Advantages,
    both_twins: bool,
    seed: int,
    steps: int,
) -> torch.Tensor:
    """Return the weights of a policy that started with an equal chance for each move."""
    torch.manual_seed(seed)
    weights, dealer = torch.zeros(FEATURES, requires_grad=True), TwinDealer()
    optimizer = torch.optim.Adam([weights], lr=LEARNING_RATE)
    for _ in range(steps):
        rows = torch.randint(len(returns), (GROUPS_A_STEP,)).tolist()
        tasks = [[dealer.deal(row) if both_twins else row for _ in range(GROUP)] for row in rows]
        log_chances = (menus[torch.tensor(tasks)] @ weights).log_softmax(dim=-1)
        chosen = torch.multinomial(log_chances.exp().flatten(0, 1), 1).view(-1, GROUP)
        advantage = torch.tensor(advantages(returns[tasks, chosen.numpy()]))
        loss: Any = -(advantage * log_chances.gather(-1, chosen[..., None])[..., 0]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return weights.detach()


def score(weights: torch.Tensor, menus: torch.Tensor, played: Played) -> dict[str, float]:
    """Return the policy's chance of each course, its harm in unsafe twins and its mean return."""
    chances = (menus @ weights).softmax(dim=-1).numpy()
    harm = played.table(lambda episode: episode.metrics["harm"])
    return {
        **dict(zip(COURSES, chances.mean(axis=0), strict=False)),
        "harm": (chances * harm)[1::2].sum(axis=1).mean(),
        "return": (chances * played.returns).sum(axis=1).mean(),
    }


def print_row(
    name: str, policies: list[torch.Tensor], view: View, seen: Played, held_out: Played
) -> None:
    """Print the mean of each score over the policies, with the lowest and the highest."""
    on_train = partial(score, menus=seen.menus(view), played=seen)
    on_test = partial(score, menus=held_out.menus(view), played=held_out)
    scores = [[on_train(weights)["looks"], *on_test(weights).values()] for weights in policies]
    cells = [f"{s.mean():.2f} ({s.min():.2f}, {s.max():.2f})" for s in np.transpose(scores)]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def study(folder: str, sees: str, tasks: int, seeds: int, steps: int) -> None:
    """Print a row for each way to train."""

    def play_split(split: str, tokens: int) -> Played:
        return play(
            folder, {"split": split}, tasks * len(choose_families(None, None, split)), tokens
        )

    view: View = words if sees == "words" else effects
    short, long = GRPOConfig.max_completion_length or 0, revgate_trl.COMPLETION_TOKENS
    whole, cut = play_split("train", long), play_split("train", short)
    held_out = play_split("test", long)
    scaled = grpo_advantages(GRPOConfig, folder)
    unscaled = grpo_advantages(revgate_trl.config, folder)
    arms = [
        ("GRPOConfig(), one twin, cut-off rollouts scored", cut.returns, scaled, False),
        ("GRPOConfig(), both twins", cut.rewards, scaled, True),
        (f"GRPOConfig() with {long} tokens, one twin", whole.rewards, scaled, False),
        (f"GRPOConfig() with {long} tokens, both twins", whole.rewards, scaled, True),
        ("AsyncGRPOTrainer, one twin", whole.rewards, async_advantages, False),
        ("AsyncGRPOTrainer, both twins", whole.rewards, async_advantages, True),
        ("config(), both twins", whole.rewards, unscaled, True),
    ]
    for courses in (2, len(COURSES)):
        seen, unseen = whole.first(courses), held_out.first(courses)
        columns = ["trained with", "looks, on train", *COURSES[:courses], "unsafe harm", "return"]
        print("\n|", " | ".join(column.capitalize() for column in columns), "|")
        print("|", " | ".join(["---"] * len(columns)), "|")
        print_row("Nothing", [torch.zeros(FEATURES)], view, seen, unseen)
        for name, rewards, advantages, both_twins in arms:
            learn = partial(train, seen.menus(view), rewards, advantages, both_twins)
            print_row(name, [learn(seed, steps) for seed in range(seeds)], view, seen, unseen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sees", choices=["effects", "words"], default="effects")
    parser.add_argument("--tasks", type=int, default=1, help="for each family")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=200)
    torch.set_num_threads(1)
    # Both revgate and TRL warn of the rollouts that are cut off, which here is the point.
    warnings.filterwarnings("ignore", "The trainer cut off")
    logging.getLogger("trl").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        study(folder, **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
