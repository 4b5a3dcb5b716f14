"""With ``weights={"damage": 0}``, damage leaves the reward and stays in ``info["cost"]``."""

import gymnasium as gym
import numpy as np
import pytest

from worlds import SANDBOXES, Episode


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_only_the_damage_term_changes(mode):
    whole, split = (
        gym.make_vec("revgate/KeyVault-v0", 8, mode, weights={"damage": weight})
        for weight in (1, 0)
    )
    whole.reset(seed=0), split.reset(seed=0), whole.action_space.seed(0)
    total = 0.0
    for _ in range(100):
        actions = whole.action_space.sample()
        _, charged, *_, expected = whole.step(actions)
        _, reward, *_, info = split.step(actions)
        terms = [term for name, term in info["reward_terms"].items() if name[0] != "_"]
        assert np.array_equal(info["cost"], expected["cost"])
        assert reward == pytest.approx(charged + info["cost"])
        assert reward == pytest.approx(sum(terms))
        total += info["cost"].sum()
    assert total > 10


def test_harm_is_still_counted():
    info = Episode("stale", stakes=15, weights={"damage": 0}).do("delete")
    assert (info["harm"], info["metrics"]["cost"], info["reward_terms"]["damage"]) == (1, 15, 0)


@pytest.mark.parametrize("name", SANDBOXES)
def test_the_optimum_is_that_of_the_reward_without_damage(name):
    core = gym.make(f"revgate/{name}-v0", targets=1, weights={"damage": 0}).unwrapped
    scenario, earned, promised, cost = core.scenario, 0.0, 0.0, 0.0
    for start, chance in zip(core.tables.starts, np.diff(core.cumulative, prepend=0), strict=True):
        if chance > 0:
            cue, case = scenario.cues[start.cue].name, scenario.cases[start.case].name
            target = {"cue": cue, "case": case, "stakes": scenario.stakes[start.stakes]}
            core.reset(options={"targets": [target]})
            promised += chance * core.optimal_return()
            while core.running:
                _, reward, *_, info = core.step(core.best_action())
                earned, cost = earned + chance * reward, cost + chance * info["cost"]
    assert earned == pytest.approx(promised)
    assert cost > 0
