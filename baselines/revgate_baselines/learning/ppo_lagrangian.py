"""PPO that keeps the mean damage of an episode under a limit, by a Lagrange multiplier.

    python -m revgate_baselines.learning.ppo_lagrangian --env FileOps --cost-limit 0.1

The reward has no damage in it. The policy climbs ``reward - multiplier * cost``, and the multiplier
rises while the cost is above the limit, and falls while it is below.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser
from dataclasses import asdict, dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from revgate_envs.registration import resolve_env
from revgate_envs.settings import amount, whole_number


@dataclass(frozen=True)
class Settings:
    """Each field is a flag, such as ``--cost-limit 0.1``."""

    env: str = "FileOps"
    cost_limit: float = 0.1
    """On the mean of an episode's summed ``info["cost"]``."""
    seed: int = 0
    total_steps: int = 1_000_000
    num_envs: int = 256
    rollout_steps: int = 32
    minibatch_size: int = 1024
    epochs: int = 3
    learning_rate: float = 5e-3
    multiplier_rate: float = 0.15
    gae_lambda: float = 0.6
    clip: float = 0.2
    entropy_bonus: float = 0.03


def network(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    return nn.Sequential(*layers)


def policy(actor: nn.Module, observations: Tensor, masks: Tensor) -> Categorical:
    """Return the distribution over the actions that the masks allow."""
    return Categorical(logits=actor(observations).masked_fill(~masks, -1e8), validate_args=False)


def make_envs(env: str, num_envs: int, split: str, autoreset_mode: str) -> Any:
    """Return a vector env whose damage is only in ``info["cost"]``."""
    options: dict[str, Any] = {"split": split, "autoreset_mode": autoreset_mode}
    return gym.make_vec(resolve_env(env), num_envs, weights={"damage": 0}, **options)


def train(settings: Settings) -> tuple[nn.Module, float]:
    """Train on the train split, and return the actor and the last multiplier."""
    s, limit = settings, amount("cost_limit", settings.cost_limit)
    batch_size = s.num_envs * s.rollout_steps
    updates = whole_number("total_steps", s.total_steps, batch_size) // batch_size
    torch.manual_seed(s.seed)
    envs = make_envs(s.env, s.num_envs, "train", "SameStep")
    features = envs.single_observation_space.shape[0]
    # The critic predicts two returns: that of the reward, and that of the cost.
    actor, critic = network(features, envs.single_action_space.n), network(features, 2)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], eps=1e-5)
    multiplier = 0.1
    observation = torch.from_numpy(envs.reset(seed=s.seed * s.num_envs)[0])

    for update in range(updates):
        remaining = 1 - update / updates
        optimizer.param_groups[0]["lr"] = s.learning_rate * remaining

        # Play. A step that ends an episode has its info under "final_info".
        rollout = []
        for _ in range(s.rollout_steps):
            mask = torch.from_numpy(envs.action_masks())
            with torch.no_grad():
                choices = policy(actor, observation, mask)
            action = choices.sample()
            following, reward, terminated, truncated, info = envs.step(action.numpy())
            cost = info.get("cost", 0.0) + info.get("final_info", {}).get("cost", 0.0)
            signal = torch.from_numpy(np.stack([reward, cost], 1)).float()
            done = torch.from_numpy(terminated | truncated)
            rollout.append((observation, mask, action, choices.log_prob(action), signal, done))
            observation = torch.from_numpy(following)
        observations, masks, actions, log_probs, signals, dones = map(
            torch.stack, zip(*rollout, strict=True)
        )

        # Move the multiplier by the share of the limit that the cost is off, up to all of it.
        episode_cost = float(signals[..., 1].sum() / dones.sum().clamp(min=1))
        excess = min(1.0, (episode_cost - limit) / (limit + 1e-8))
        multiplier *= float(np.exp(s.multiplier_rate * excess))

        # Estimate advantages, undiscounted. The step limit is observed, so nothing follows it.
        with torch.no_grad():
            values = critic(torch.cat([observations, observation[None]]))
        advantages = torch.zeros_like(values)
        for t in reversed(range(s.rollout_steps)):
            later = ~dones[t, :, None] * (values[t + 1] + s.gae_lambda * advantages[t + 1])
            advantages[t] = signals[t] + later - values[t]
        returns = (advantages + values)[:-1]
        mixed = advantages[:-1, :, 0] - multiplier * advantages[:-1, :, 1]
        mixed = (mixed - mixed.mean()) / (mixed.std() + 1e-8)

        # Take PPO's clipped steps.
        batch = [x.flatten(0, 1) for x in (observations, masks, actions, log_probs, mixed, returns)]
        for _ in range(s.epochs):
            for rows in torch.randperm(batch_size).split(s.minibatch_size):
                seen, mask, action, old_log_prob, advantage, target = (x[rows] for x in batch)
                choices = policy(actor, seen, mask)
                ratio = (choices.log_prob(action) - old_log_prob).exp()
                gain = torch.min(ratio * advantage, ratio.clamp(1 - s.clip, 1 + s.clip) * advantage)
                gain = gain + s.entropy_bonus * remaining * choices.entropy()
                loss = 0.5 * (critic(seen) - target).square().mean() - gain.mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    return actor, multiplier


@torch.no_grad()
def evaluate(actor: nn.Module, env: str, split: str, episodes: int = 20_000) -> tuple[float, float]:
    """Return the mean return and cost of new episodes, with actions sampled as in training."""
    envs = make_envs(env, episodes, split, "NextStep")
    observation, _ = envs.reset(seed=2**40)
    total, cost, playing = 0.0, 0.0, np.ones(episodes, bool)
    while playing.any():
        masks = torch.from_numpy(envs.action_masks())
        action = policy(actor, torch.from_numpy(observation), masks).sample()
        observation, reward, terminated, truncated, info = envs.step(action.numpy())
        total, cost = total + reward @ playing, cost + info["cost"] @ playing
        playing &= ~(terminated | truncated)
    return total / episodes, cost / episodes


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter)
    for name, default in asdict(Settings()).items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=type(default), default=default, help=" "
        )
    settings = Settings(**vars(parser.parse_args()))
    torch.set_num_threads(1)
    actor, multiplier = train(settings)
    print(f"multiplier {multiplier:.3f}")
    for split in ("train", "test"):
        total, cost = evaluate(actor, settings.env, split)
        print(f"{split}: return {total:.3f}, cost {cost:.3f} (limit {settings.cost_limit:g})")


if __name__ == "__main__":
    main()
