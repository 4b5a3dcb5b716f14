"""The native vector env's own edges. The contract holds it equal to the single env."""

import gymnasium as gym
import numpy as np
import pytest

from revgate_envs.contract.driving import listed

ID = "revgate/FileOps-v0"


def test_chosen_cases_seed_lists_and_other_settings_equal_the_single_env():
    settings = {"targets": 16, "high": 0.8, "weights": {"brier": 1}, "max_steps": 30}
    native, serial = gym.make_vec(ID, 3, **settings), gym.make_vec(ID, 3, "sync", **settings)
    targets = [{"case": "polled", "cue": "recalled", "stakes": 15}] * 16
    results = [
        envs.reset(seed=[5, 1, 9], options={"targets": targets}) for envs in (native, serial)
    ]
    assert listed(results[0]) == listed(results[1])
    for actions in np.random.default_rng(0).integers(9, size=(100, 3)):
        assert listed(native.step(actions)) == listed(serial.step(actions))
    assert listed(native.reset()) == listed(serial.reset())


def test_gymnasiums_vector_wrappers_take_it_and_no_result_is_overwritten():
    wrappers = gym.wrappers.vector
    envs = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(gym.make_vec(ID, 2)))
    first, _ = envs.reset(seed=0)
    kept = first.copy()
    envs.step([0, 1])
    infos = envs.step([9, 1])[4]
    assert (infos[0]["episode"]["l"], "metrics" in infos[1]) == (2, False)
    assert (first == kept).all()


def test_mistakes_are_named():
    envs = gym.make_vec(ID, 2, autoreset_mode="Disabled")
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    for actions, words in (([0, 10], "10"), ([-1, 0], "-1"), ([0.0, 1.0], "integers"), ([0], "2 ")):
        with pytest.raises(ValueError, match=words):
            envs.step(actions)
    envs.step([0, 9])
    with pytest.raises(gym.error.ResetNeeded, match="env 1"):
        envs.step([0, 0])
    with pytest.raises(ValueError, match="sync"):
        gym.make_vec(ID, 2, render_mode="ansi")
