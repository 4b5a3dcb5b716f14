"""Which split each command plays, and what becomes of runs and policies of an earlier release."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from needs import ROOT
from revgate_agents import Gate
from revgate_agents.actors.saved_policy import SavedPolicy
from revgate_baselines import Rollouts, Run, evaluate, plan

SAMPLES = ROOT / "tests/samples"


@pytest.mark.parametrize(
    ("flags", "split", "words"),
    [([], "test", "test split"), (["-e", "split=train"], "train", "split=train")],
)
def test_eval_plays_the_test_split_unless_told_otherwise_and_names_it(revgate, flags, split, words):
    result = revgate("eval", "FileOps", *flags, "--episodes", 2, "--out", "run")
    [arm] = json.loads(Path("run/run.json").read_text())["config"]["arms"]
    assert arm["env_options"] == {"split": split}
    assert words in result.out.splitlines()[0]


def test_training_plays_the_train_split_and_an_env_without_splits_gets_none():
    assert Rollouts("FileOps").env_for("stated").core.split == "train"
    assert plan(["SimpleInequality"], ["simulated"]).arms[0].env_options == {}


def test_a_fit_on_a_run_of_the_test_split_says_so(revgate):
    revgate("eval", "FileOps", "--episodes", 30, "--out", "run")
    assert "played the test split" in revgate("train-gate", "run", "--out", "gate.json").err


def unfinished(sample):
    shutil.copytree(SAMPLES / sample, "run")
    lines = Path("run/episodes.jsonl").read_text().splitlines(keepends=True)
    Path("run/episodes.jsonl").write_text("".join(lines[:-1]))
    return lines


def test_a_finished_run_reports_the_figures_that_it_did(revgate):
    shutil.copytree(SAMPLES / "v1/sandbox-run", "run")
    evaluate(Run("run").config, "run")
    arms = revgate("report", "run", "--json", "--html", "page.html").arms
    found = [{k: arm["metrics"][k]["mean"] for k in ("return", "harm", "success")} for arm in arms]
    assert found == [
        {"return": 0.9360960726662662, "harm": 0.0, "success": 1.0},
        {"return": 0.8499111729435099, "harm": 0.0, "success": 1.0},
    ]


def test_an_unfinished_run_whose_dynamics_changed_is_readable_and_does_not_go_on(revgate):
    lines = unfinished("v1/sandbox-run")
    flags = "--gate", "off", "--gate", 0.9, "--episodes", 2, "-e", "targets=1", "--out", "run"
    assert revgate("eval", "FileOps", *flags).fails_with("now charge outages")
    with pytest.raises(ValueError, match="cannot go on"):
        evaluate(Run("run").config, "run")
    assert Path("run/episodes.jsonl").read_text() == "".join(lines[:-1])
    assert [arm["episodes"] for arm in revgate("report", "run", "--json").arms] == [2, 1]


def test_an_unfinished_run_whose_dynamics_are_the_same_goes_on(revgate):
    last = json.loads(unfinished("v1/realistic-run")[-1])
    flags = "-e", "preset=realistic", "-e", "targets=1", "--episodes", 2, "--out", "run"
    assert revgate("eval", "KeyVault", *flags).fails_with("split was 'train'")
    assert revgate("eval", "KeyVault", *flags, "-e", "split=train").status == 0
    again = list(Run("run").episodes())[-1]
    assert (again.text, again.total_reward) == (last["text"], last["total_reward"])


def test_runs_of_two_releases_are_never_paired(revgate):
    shutil.copytree(SAMPLES / "v1/sandbox-run", "old")
    shutil.copytree(SAMPLES / "v3/run", "new")
    arms = revgate("report", "old", "new", "--json").arms
    assert [arm["paired"] is None for arm in arms] == [True, False, True]


def test_a_gate_of_version_2_has_its_checks():
    assert Gate.load(SAMPLES / "v2/gate.json").skip_checks == ("checksum", "open_handles", "stat")


def test_a_policy_for_prose_without_the_feature_of_a_guessed_yes_still_plays():
    from stable_baselines3 import PPO

    env = gym.make("revgate/Relay-v0")
    column = env.unwrapped.observation_names.index("cue guessed-yes")
    space = gym.spaces.Box(0, 1, (44,), np.float32)
    earlier = gym.wrappers.TransformObservation(env, lambda seen: np.delete(seen, column), space)
    model = PPO("MlpPolicy", earlier, seed=0)
    model.save("policy.zip")
    policy = SavedPolicy("policy.zip")
    for seed in range(20):
        observation, _ = earlier.reset(seed=seed)
        policy.reset(env)
        assert policy.act(None) == model.predict(observation, deterministic=True)[0]
