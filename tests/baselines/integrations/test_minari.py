"""``revgate demonstrate --minari``, read back by Minari itself."""

import subprocess
import sys

import numpy as np
import pytest

minari = pytest.importorskip("minari")

ID = "revgate/watchdog/optimal-v0"


def test_the_recovered_env_replays_the_dataset(revgate):
    command = ["demonstrate", "Watchdog", "--minari", ID, "--episodes", 20, "-e", "targets=2"]
    assert revgate(*command).status == 0
    assert "already exists" in revgate(*command).err
    dataset = minari.load_dataset(ID)
    env = dataset.recover_environment()
    assert (dataset.total_episodes, dataset.observation_space) == (20, env.observation_space)
    seeds = [each["seed"] for each in dataset.storage.get_episode_metadata(range(20))]
    for episode, seed in zip(dataset, seeds, strict=True):
        assert np.array_equal(env.reset(seed=seed)[0], episode.observations[0])
        for t, action in enumerate(episode.actions):
            assert action == env.unwrapped.best_action()
            assert np.array_equal(episode.infos["action_mask"][t], env.unwrapped.action_masks())
            observation, reward, terminated, _, info = env.step(action)
            assert np.array_equal(observation, episode.observations[t + 1])
            assert (reward, terminated) == (episode.rewards[t], episode.terminations[t])
            assert info["cost"] == episode.infos["cost"][t + 1]
        assert terminated
    assert 0 < minari.get_normalized_score(dataset, np.zeros(1))[0] < 1

    # A reader need not import revgate, and more targets get more steps.
    code = (
        f"import minari; env = minari.load_dataset({ID!r}).recover_environment(True, targets=4)\n"
        "print(env.spec.kwargs['split'], env.spec.max_episode_steps)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"test", b"64"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["FileOps"], "--out FILE, or --minari ID"),
        (["FileOps", "--minari", "no-version"], "looks like"),
        (["FileOps", "--minari", "../outside-v0"], "looks like"),
        (["FileOps", "--minari", ID, "--gate", "0.9"], "takes no"),
        (["FileOps", "--minari", ID, "-e", "targets=0"], "targets must be"),
        (["SimpleInequality", "--minari", ID], "needs a sandbox"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(revgate, tmp_path, arguments, cause):
    result = revgate("demonstrate", *arguments)
    assert (result.status, cause in result.err) == (1, True)
    assert not (tmp_path / "minari").exists()
