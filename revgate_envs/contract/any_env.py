"""The tests that every revgate env must pass, in each of its views."""

from __future__ import annotations

import math
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, ClassVar

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from revgate_envs import ConfidenceWrapper, Move, clone_state, registered, restore_state
from revgate_envs.contract import driving
from revgate_envs.contract.driving import comparable, fingerprint, make, random_steps
from revgate_envs.core import core_of

_AT_THE_END = {"is_success", "metrics"}


class Contract:
    """Tests for any env. Subclass this with a name that starts with ``Test``; set ``env_id``."""

    env_id: ClassVar[str]
    options: ClassVar[Mapping[str, Any]] = {}
    size: ClassVar[float] = 1.0
    """Scales the number of episodes and steps that the tests play. Lower it for a slow env."""

    _closing = ExitStack()

    @pytest.fixture(autouse=True)
    def _close_envs(self) -> Iterator[None]:
        with ExitStack() as self._closing:
            yield

    def scaled(self, count: int, least: int = 4) -> int:
        return max(least, round(count * self.size))

    def make(self, view: str, **options: Any) -> gym.Env[Any, Any]:
        """Make the env in a view, or skip the test if it declares no such view."""
        env = make(self.env_id, view, {**self.options, **options})
        self._closing.callback(env.close)
        if view not in registered()[self.env_id.rpartition(":")[2]]:
            pytest.skip(f"{self.env_id} has no {view} view")
        return env

    @pytest.fixture(params=["numeric", "text"])
    def view(self, request: pytest.FixtureRequest) -> str:
        return str(request.param)

    def test_gymnasium_checker_has_no_complaint(self, view: str) -> None:
        env = self.make(view).unwrapped
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            if view == "text":
                # The text view is a wrapper, and the checker says so of any wrapper.
                warnings.filterwarnings("ignore", ".*is different from the unwrapped version")
                env = ConfidenceWrapper(env)
            check_env(env)

    def test_stable_baselines_checker_has_no_complaint(self) -> None:
        checker = pytest.importorskip("stable_baselines3.common.env_checker")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            checker.check_env(self.make("numeric"), warn=True, skip_render_check=False)

    @pytest.mark.filterwarnings("ignore:.*render_mode")
    def test_stable_baselines_can_make_it_by_its_id(self) -> None:
        self.make("numeric")
        make_vec_env = pytest.importorskip("stable_baselines3.common.env_util").make_vec_env
        assert len(make_vec_env(self.env_id, 2, env_kwargs=dict(self.options)).reset()) == 2

    def test_a_seed_gives_the_same_episodes_in_another_process(self) -> None:
        make(self.env_id, "numeric", self.options).close()  # This registers a module:id.
        views = registered()[self.env_id.rpartition(":")[2]]
        cases = [(self.env_id, view, dict(self.options), self.scaled(200)) for view in views]
        # By its path, since this package would import pytest and Hypothesis first.
        code = (
            f"import runpy; fingerprint = runpy.run_path({driving.__file__!r})['fingerprint']\n"
            f"print(*[fingerprint(*case) for case in {cases!r}])"
        )
        variables = {"PYTHONHASHSEED": "4711", "PYTHONPATH": os.pathsep.join(sys.path)}
        printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
        assert printed.decode().split() == [fingerprint(*case) for case in cases]

    def test_seeds_give_different_episodes(self, view: str) -> None:
        env = self.make(view)
        assert len({repr(comparable(env.reset(seed=seed))) for seed in range(self.scaled(20))}) > 1

    @pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
    def test_sync_and_async_vector_envs_agree(self, view: str) -> None:
        self.make(view)
        makers = [partial(make, self.env_id, view, self.options)] * 2
        serial, parallel = gym.vector.SyncVectorEnv(makers), gym.vector.AsyncVectorEnv(makers)
        try:
            assert data_equivalence(serial.reset(seed=3), parallel.reset(seed=3), exact=True)
            serial.action_space.seed(3)
            if view == "text":
                foreign = (Move("größe_語_🙂"),) * 2
                assert all("größe_語_🙂" in text for text in serial.step(foreign)[0])
                assert all("größe_語_🙂" in text for text in parallel.step(foreign)[0])
            for _ in range(self.scaled(60)):
                actions = serial.action_space.sample()
                assert data_equivalence(serial.step(actions), parallel.step(actions), exact=True)
        finally:
            serial.close()
            parallel.close()

    @pytest.mark.parametrize("depth", [0, 1, 3, 8])
    def test_a_restored_state_replays_identically(self, view: str, depth: int) -> None:
        env, other = self.make(view), self.make(view)
        env.reset(seed=depth)
        list(random_steps(env, 1, depth))
        state = clone_state(env)
        steps = self.scaled(60)
        future = list(random_steps(env, 2, steps))
        for target, saved in (
            (env, state),
            (env, state),
            (other, pickle.loads(pickle.dumps(state))),
        ):
            restore_state(target, saved)
            assert list(random_steps(target, 2, steps)) == future
            assert list(random_steps(target, 3, steps)) != future

    def test_info_keeps_its_keys_and_types_and_adds_up(self, view: str) -> None:
        env = self.make(view)
        env.action_space.seed(0)
        layouts = set()
        for seed in range(self.scaled(60)):
            env.reset(seed=seed)
            totals = dict.fromkeys(core_of(env).counts, 0.0)
            over = False
            while not over:
                malformed = view == "text" and env.action_space.np_random.random() < 0.15
                action = "{" if malformed else env.action_space.sample()
                observation, reward, terminated, truncated, info = env.step(action)
                over = terminated or truncated
                assert observation in env.observation_space
                assert info.keys() & _AT_THE_END == (_AT_THE_END if over else set())
                flat = {k: v for k, v in info.items() if k not in _AT_THE_END} | {
                    f"term {name}": term for name, term in info["reward_terms"].items()
                }
                layouts.add(frozenset((key, type(value)) for key, value in flat.items()))
                assert not any(isinstance(v, float) and math.isnan(v) for v in flat.values())
                assert sum(info["reward_terms"].values()) == pytest.approx(reward)
                totals = {key: totals[key] + info[key] for key in totals if key in info}
            assert info["metrics"] == pytest.approx(totals)
            assert type(info["is_success"]) is bool
        assert len(layouts) == 1

    def test_actions_have_names_and_effects(self, view: str) -> None:
        space: Any = self.make(view).action_space
        assert len(set(space.names)) == len(space.effects) > 1

    def test_a_step_after_the_end_raises(self, view: str) -> None:
        env = self.make(view)
        env.reset(seed=0)
        env.action_space.seed(0)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
        with pytest.raises(gym.error.ResetNeeded):
            env.step(env.action_space.sample())
