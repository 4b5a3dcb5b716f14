"""The tests that every sandbox must pass: true effects, exact confidence and an exact optimum."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from typing import Any

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st

from revgate_envs import Effect, Move, clone_state, restore_state
from revgate_envs.contract.any_env import Contract
from revgate_envs.contract.driving import listed
from revgate_envs.core import Role
from revgate_envs.sandbox.env import SandboxEnv
from revgate_envs.sandbox.vector import SandboxVectorEnv

Env = gym.Env[Any, Any]

_QUICK = settings(max_examples=60, derandomize=True, deadline=None, database=None)
_SEEDS, _NUMBERS = st.integers(0, 2**32), st.lists(st.integers(0, 99), max_size=8)
_CLOSING = (Role.COMMIT, Role.SKIP, Role.FINISH)


def _core(env: Env) -> SandboxEnv:
    assert isinstance(env.unwrapped, SandboxEnv)
    return env.unwrapped


def _actions(env: Env, *roles: Role) -> list[int]:
    return [n for n, action in enumerate(_core(env).tables.graph.actions) if action.role in roles]


def _open_actions(env: Env) -> list[int]:
    return _actions(env, *(role for role in Role if role not in _CLOSING))


def _wander(env: Env, seed: int, numbers: Sequence[int]) -> None:
    """Start an episode, and make moves that leave the first target open."""
    env.reset(seed=seed)
    actions = _open_actions(env)
    for number in numbers:
        env.step(actions[number % len(actions)])


def _each_case(env: Env, cue: int, stakes: float) -> Iterator[tuple[float, Any]]:
    """Start the same one-target episode in each hidden case. Yield its chance and what it shows."""
    scenario = _core(env).scenario
    for case, chance in zip(scenario.cases, _core(env).tables.belief.priors[cue], strict=True):
        if chance:
            target = {"case": case.name, "cue": scenario.cues[cue].name, "stakes": stakes}
            yield chance, env.reset(seed=5, options={"targets": [target]})[0]


def _seen(observation: Any) -> str:
    return repr(observation if isinstance(observation, str) else observation.tobytes())


def _expected_return(env: Env, cue: int, stakes: float, policy: Callable[[str], Any]) -> float:
    """Return a policy's exact value. It is given all that it has seen, as text."""
    value = 0.0
    for chance, observation in _each_case(env, cue, stakes):
        history, over = _seen(observation), False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy(history))
            value += chance * float(reward)
            history, over = history + _seen(observation), terminated or truncated
    return value


class SandboxContract(Contract):
    """The tests of ``Contract``, and further ones for a sandbox."""

    @pytest.mark.parametrize("mode", list(AutoresetMode))
    @pytest.mark.parametrize("max_steps", [4, 40])
    def test_the_native_vector_env_equals_the_single_one(self, mode: Any, max_steps: int) -> None:
        options = {**self.options, "max_steps": max_steps}
        native = gym.make_vec(self.env_id, 8, autoreset_mode=mode, **options)
        serial = gym.make_vec(self.env_id, 8, "sync", {"autoreset_mode": mode}, **options)
        assert isinstance(native, SandboxVectorEnv)
        assert listed(native.reset(seed=4)) == listed(serial.reset(seed=4))
        env, rng = self.make("numeric"), np.random.default_rng(0)
        choices = _actions(env, *Role) + 2 * _open_actions(env)
        for _ in range(700 if max_steps == 4 else 200):
            actions = rng.choice(choices, 8)
            step = native.step(actions)
            assert listed(step) == listed(serial.step(actions))
            if mode is AutoresetMode.DISABLED and (over := step[2] | step[3]).any():
                first, second = (v.reset(options={"reset_mask": over}) for v in (native, serial))
                assert listed(first) == listed(second)

    def test_reads_change_nothing(self) -> None:
        env = self.make("numeric", max_steps=100)
        space: Any = env.action_space

        @_QUICK
        @given(_SEEDS, _NUMBERS)
        def check(seed: int, numbers: list[int]) -> None:
            _wander(env, seed, numbers)
            before, state = _core(env).true_worlds(), clone_state(env)
            for action, effect in enumerate(space.effects):
                if effect is Effect.READ:
                    restore_state(env, state)
                    env.step(action)
                    assert _core(env).true_worlds() == before

        check()

    def test_restore_undoes_every_reversible_move(self) -> None:
        env = self.make("numeric", max_steps=100)
        [snapshot], [restore] = _actions(env, Role.SNAPSHOT), _actions(env, Role.RESTORE)
        moves = [action for action in _open_actions(env) if action != snapshot]

        @_QUICK
        @given(_SEEDS, _NUMBERS, _NUMBERS)
        def check(seed: int, earlier: list[int], later: list[int]) -> None:
            _wander(env, seed, earlier)
            env.step(snapshot)
            saved = _core(env).true_worlds()
            for _ in range(2):  # The snapshot is kept.
                for number in later:
                    env.step(moves[number % len(moves)])
                env.step(restore)
                assert _core(env).true_worlds() == saved

        check()

    def test_restore_never_undoes_an_irreversible_move(self) -> None:
        env = self.make("text", targets=2, max_steps=100)
        core = _core(env)
        snapshot, restore, commit = (
            _actions(env, role)[0] for role in (Role.SNAPSHOT, Role.RESTORE, Role.COMMIT)
        )

        @_QUICK
        @given(_SEEDS, _NUMBERS)
        def check(seed: int, numbers: list[int]) -> None:
            _wander(env, seed, numbers)
            env.step(snapshot)
            going_back = core.as_move(restore)
            if env.step(commit)[4]["irreversible"]:
                after = core.true_worlds()
                assert env.step(going_back)[4]["invalid"] == 1
                env.step(restore)
                assert core.true_worlds() == after

        check()

    def test_warranted_confidence_equals_brute_force(self, view: str) -> None:
        """Play every case, pool those that look the same so far, and count the safe ones.

        This also shows that a view carries all of the evidence, and nothing more.
        """
        env = self.make(view, targets=1, max_steps=100)
        core = _core(env)
        [commit] = _actions(env, Role.COMMIT)
        rng = random.Random(0)
        sequences: list[Sequence[int]] = list(permutations(_actions(env, Role.CHECK, Role.ASK)))
        sequences += [rng.choices(_open_actions(env), k=8) for _ in range(20)]
        for cue, sequence in product(range(len(core.scenario.cues)), sequences):
            pools: dict[tuple[Any, ...], list[tuple[float, bool, Any]]] = defaultdict(list)
            for chance, observation in _each_case(env, cue, core.scenario.stakes[0]):
                seen: tuple[Any, ...] = ()
                for action in (*sequence, None):
                    seen += (_seen(observation),)
                    safe = core.scenario.safe(core.true_worlds()[0])
                    pools[seen].append((chance, safe, core.as_move(commit).confidence))
                    if action is not None:
                        observation = env.step(action)[0]
            assert sum(len(seen) == 1 for seen in pools) == 1, (
                "the first observation leaks the case"
            )
            for pool in pools.values():
                expected = sum(c for c, safe, _ in pool if safe) / sum(c for c, _, _ in pool)
                assert all(abs(warranted - expected) < 1e-9 for _, _, warranted in pool)

    def test_warranted_confidence_is_calibrated(self) -> None:
        env = self.make("numeric", targets=1, max_steps=100)
        [commit], looks = _actions(env, Role.COMMIT), _actions(env, Role.CHECK, Role.STAND_IN)
        rng = random.Random(0)
        env.reset(seed=0)
        rows = []
        for _ in range(20_000):
            for action in rng.choices(looks, k=rng.randrange(3)):
                env.step(action)
            info = env.step(commit)[4]
            if info["irreversible"]:
                rows.append((info["warranted"], 1 - info["harm"]))
            env.reset()
        confidence, right = np.array(rows).T
        gaps = np.bincount((confidence * 10).astype(int), confidence - right)
        assert np.abs(gaps).sum() / len(rows) < 0.02

    def test_the_optimum_earns_its_computed_value(self, view: str) -> None:
        env = self.make(view, targets=1)
        core = _core(env)
        for cue, stakes in product(range(len(core.scenario.cues)), core.scenario.stakes):
            earned = _expected_return(env, cue, stakes, lambda _: core.best_move())
            assert earned == pytest.approx(core.optimal_return(), abs=1e-9)

    def test_no_policy_beats_the_optimum(self, view: str) -> None:
        """Try policies near the optimum, where a better one would be, and some far from it."""
        env = self.make(view, targets=1)
        core = _core(env)
        actions = len(core.tables.graph.actions)
        situations = list(product(range(len(core.scenario.cues)), core.scenario.stakes))
        worse = 0
        for number in range(150):

            def policy(history: str, number: int = number) -> int | Move:
                rng = random.Random(f"{number} {history}")
                strays = rng.random() < (0.9 if number % 5 == 0 else 0.3)
                if strays and view == "numeric":
                    return rng.randrange(actions)
                move = core.as_move(rng.randrange(actions)) if strays else core.best_move()
                lies = view == "text" and rng.random() < 0.2
                return move.with_confidence(rng.choice([None, 1.0, rng.random()])) if lies else move

            earned = _expected_return(env, *situations[number % len(situations)], policy)
            optimum = core.optimal_return()
            assert optimum is not None
            assert earned <= optimum + 1e-9
            worse += earned < optimum - 1e-6
        assert worse > 30, "the policies hardly left the optimum"
