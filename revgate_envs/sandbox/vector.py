"""Many episodes of a sandbox at once, in NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from revgate_envs.core import Role
from revgate_envs.sandbox.arrays import NO_TARGET, NOTHING, Flags, Indices, arrays_for, masked
from revgate_envs.sandbox.env import SandboxEnv
from revgate_envs.sandbox.masks import masks_for
from revgate_envs.settings import whole_number

_DRAWN_AHEAD, _BUCKETS = 128, 4096

Observations = NDArray[np.float32]


class SandboxVectorEnv(VectorEnv[Any, Any, Any]):
    """The vector env that ``gym.make_vec`` gives for a sandbox. It takes the single env's keywords.

    For the same seeds and actions, its results equal ``SyncVectorEnv``'s in each
    ``autoreset_mode``. ``info["effect"]`` holds each ``Effect`` as a number. The keys of one
    ``info`` share a single mask array.
    """

    single: ClassVar[type[SandboxEnv]] = SandboxEnv

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        for name in ("render_mode", "seats"):
            if options.pop(name, None):
                raise ValueError(f'{name} needs make_vec(..., vectorization_mode="sync")')
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self._env = env = self.single(**options)
        if max_episode_steps not in (None, env.max_steps):  # A single env's spec has its own limit.
            raise ValueError('max_episode_steps needs make_vec(..., vectorization_mode="sync")')
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self.action_space = batch_space(env.action_space, self.num_envs)
        self._arrays = arrays = arrays_for(env.tables, env.size)
        self._finish = env.tables.action_of[Role.FINISH]
        self._cumulative = np.array(env.cumulative)
        self._least = self._cumulative.searchsorted(np.arange(_BUCKETS) / _BUCKETS, "right")

        envs = self.num_envs
        self._generators: dict[int, np.random.Generator] = {}
        small = np.min_scalar_type(len(env.cumulative))
        self._drawn = np.zeros((envs * _DRAWN_AHEAD, env.size), small)
        self._used = np.full(envs, _DRAWN_AHEAD)
        # These two are indexed by target first, which makes a sum over the targets quick.
        self._starts = np.full((env.size + 1, envs), NO_TARGET, np.intp)
        self._states = np.zeros((env.size, envs), np.intp)
        self._envs = np.arange(envs)
        self._closed = np.zeros(envs, np.intp)
        """How many targets are closed. A numeric action closes them in order."""
        self._steps = np.zeros(envs, np.intp)
        self._marks = np.zeros((envs, arrays.initial.shape[1]), arrays.initial.dtype)
        self._totals = arrays.scores.entries(np.full(envs, NOTHING))[:2]
        self._share_open = (np.arange(env.size, -1, -1) / env.size).astype(np.float32)
        self._over = np.ones(envs, bool)
        self._has_reset = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, dict[str, Any]]:
        """Start every env, or those in ``options["reset_mask"]``. Env i gets ``seed + i``."""
        rest = dict(options or {})
        mask = np.asarray(rest.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, one for each env")
        if not (self._has_reset or mask.all()):
            raise ResetNeeded("the first reset must start every env")
        chosen = self._env.chosen(rest) if rest else None
        seeds: Any = [None] * self.num_envs if seed is None else seed
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))
            seeds = range(int(seed), int(seed) + self.num_envs)
        if len(seeds) != self.num_envs:
            raise ValueError(f"there must be {self.num_envs} seeds, not {len(seeds)}")
        envs = np.flatnonzero(mask)
        for env in envs.tolist():
            if seeds[env] is not None or env not in self._generators:
                self._generators[env] = self._env.generator(seeds[env])
                self._used[env] = _DRAWN_AHEAD
        self._start(envs, chosen)
        self._has_reset = True
        return self._observe(), {}

    def action_masks(self) -> Flags:
        """Return each env's ``SandboxEnv.action_masks``, as a row."""
        if not self._has_reset:
            raise ResetNeeded("there is no episode yet: call reset() first")
        return masks_for(self._env.tables).of(self._observe())

    def _draw_ahead(self, envs: Indices) -> None:
        """Draw many episodes for each env, from its own generator and as a single env would."""
        draws = np.empty((len(envs), _DRAWN_AHEAD, self._env.size + 1))
        for env, own in zip(envs.tolist(), draws, strict=True):
            self._generators[env].random(out=own)
        # A binary search is slow. A lookup table gives nearly all of the answers without one.
        draws = draws[:, :, :-1]
        starts = self._least.take((draws * _BUCKETS).astype(np.intp))
        later = self._cumulative.take(starts) <= draws
        starts[later] = self._cumulative.searchsorted(draws[later], "right")
        self._drawn.reshape(self.num_envs, _DRAWN_AHEAD, -1)[envs] = starts
        self._used[envs] = 0

    def _start(self, envs: Indices, chosen: Sequence[int] | None = None) -> None:
        if len(exhausted := envs[self._used[envs] == _DRAWN_AHEAD]):
            self._draw_ahead(exhausted)
        used = self._used[envs]
        self._used[envs] = used + 1
        starts = self._drawn.take(envs * _DRAWN_AHEAD + used, axis=0).astype(np.intp)
        if chosen:
            starts[:] = chosen
        self._starts[:-1, envs] = starts.T
        self._states[:, envs] = self._arrays.first_state.take(starts.T)
        self._marks[envs] = self._arrays.initial.take(starts[:, 0], axis=0)
        for column in (self._closed, self._steps, self._over, *self._totals):
            column[envs] = 0

    def _checked(self, actions: Any) -> Indices:
        if not self._has_reset:
            raise ResetNeeded("step() with no episode running: call reset() first")
        if self.autoreset_mode is AutoresetMode.DISABLED and self._over.any():
            raise ResetNeeded(f"env {self._over.argmax()} has ended: reset it with reset_mask")
        numbers = np.asarray(actions)
        if numbers.dtype.kind not in "iu" or numbers.shape != (self.num_envs,):
            found = f"{numbers.dtype} of shape {numbers.shape}"
            raise ValueError(f"actions must be {self.num_envs} integers, not {found}")
        numbers = numbers.astype(np.intp, copy=False)
        # Read as unsigned, a negative number is too large as well.
        if numbers.view(np.uintp).max() > self._finish:
            wrong = np.asarray(actions)[numbers.view(np.uintp).argmax()]
            raise ValueError(f"action {wrong} is outside Discrete({self._finish + 1})")
        return numbers

    def step(
        self, actions: Any
    ) -> tuple[Observations, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        actions = self._checked(actions)
        arrays, resting = self._arrays, self._over.nonzero()[0]
        # An env that has ended takes a step like the rest, which its reset then wipes out.
        self._closed[resting] = self._states[0, resting] = 0
        numbers = self._act(actions)
        terminated = (actions == self._finish) | (self._closed == self._env.size)
        truncated = ~terminated & (self._steps >= self._env.max_steps)
        numbers[resting], terminated[resting], truncated[resting] = NOTHING, False, False
        self._start(resting)

        over = terminated | truncated
        ended = over.nonzero()[0]
        states = self._states.take(ended, axis=1)
        numbers[ended] += 2 * arrays.repairs.searchsorted(reduce(np.add, arrays.repair[states]))
        entries = arrays.scores.entries(numbers)
        for totals, increments in zip(self._totals, entries, strict=False):
            totals += increments
        rewards = arrays.scores.rewards.take(numbers)
        summary = self._summary(over, ended, arrays.success[states].all(0)) if len(ended) else {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and len(ended):
            info = self._start_again(over, numbers, summary)
        else:
            self._over, info = over, arrays.scores.info(numbers, entries) | summary
        return self._observe(), rewards, terminated, truncated, info

    def _act(self, actions: Indices) -> Indices:
        """Apply each action to its env's first open target, and return the scores' numbers."""
        arrays, slots = self._arrays, self._closed * self.num_envs + self._envs
        starts, states = self._starts.ravel(), self._states.ravel()
        row = states.take(slots) + actions
        repeat = reduce(np.bitwise_or, (self._marks & arrays.fresh.take(row, axis=0)).T) != 0
        self._marks &= arrays.keep.take(row, axis=0)
        self._marks |= arrays.mark.take(row, axis=0)
        states[slots] = arrays.successor.take(row)
        self._steps += 1

        closing = arrays.closes.take(row).nonzero()[0]
        self._closed[closing] += 1
        self._marks[closing] = arrays.initial.take(starts[slots[closing] + self.num_envs], axis=0)
        first_time = arrays.score.take(arrays.first_score.take(starts.take(slots)) + row)
        numbers: Indices = np.add(first_time, repeat, dtype=np.intp)
        return numbers

    def _summary(self, over: Flags, ended: Indices, successes: Flags) -> dict[str, Any]:
        success = np.zeros(self.num_envs, bool)
        success[ended] = successes
        metrics = self._arrays.scores.metrics(self._totals, ended)
        return masked({"is_success": success, "metrics": masked(metrics, over)}, over)

    def _start_again(self, over: Flags, numbers: Indices, summary: Any) -> dict[str, Any]:
        """Start the envs that have just ended, and return an ``info`` with their last step."""
        scores, ended = self._arrays.scores, np.flatnonzero(over)
        last = np.full(self.num_envs, None, object)
        for env, observation in zip(ended.tolist(), self._observe()[ended], strict=True):
            last[env] = observation
        self._start(ended)
        ending, going_on = (
            scores.info(own, scores.entries(own)) for own in (numbers * over, numbers * ~over)
        )
        return going_on | masked({"final_obs": last, "final_info": ending | summary}, over)

    def _observe(self) -> Observations:
        observations = self._arrays.observations(self._marks)
        observations[:, -2] = self._share_open.take(self._closed)
        observations[:, -1] = 1 - self._steps / self._env.max_steps
        return observations
