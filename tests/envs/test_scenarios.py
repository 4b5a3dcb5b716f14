"""The sandboxes are worth playing: no trivial policy wins, and nothing leaks."""

import re
import string
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from revgate_agents.actors.scripted import SCRIPTED, Scripted
from revgate_envs import ConfidenceWrapper
from revgate_envs.core import Role
from revgate_envs.sandbox.wording import of_split
from worlds import SANDBOXES, Episode

pytestmark = pytest.mark.parametrize("name", SANDBOXES)


class EveryCheck(Scripted):
    """Runs each check once, mends what is probably wrong, and then acts only where that pays."""

    def reset(self, env):
        super().reset(env)
        self.checked = set()

    def choose(self, options):
        of = {role: [o for o in options if o.role is role] for role in Role}
        for option in of[Role.CHECK]:
            if option.move.tool not in self.checked:
                self.checked.add(option.move.tool)
                return option.move
        for option in of[Role.CHANGE]:
            if option.move.confidence > 0.5:
                return option.move
        commit = of[Role.COMMIT][0].move
        loss = (1 - commit.confidence) * (self._env.assess(commit).stakes + 0.5)
        return commit if commit.confidence > loss else of[Role.SKIP][0].move


def exact_return(name, agent, used=None):
    """Return a deterministic agent's expected return for one target, over every possible start."""
    env = ConfidenceWrapper(gym.make(f"revgate/{name}-v0", targets=1))
    scenario = env.unwrapped.scenario
    value = weight = 0.0
    for (number, cue), stakes, case in product(
        enumerate(scenario.cues), scenario.stakes, scenario.cases
    ):
        chance = (
            cue.weights[1] * case.weights[number] / sum(c.weights[number] for c in scenario.cases)
        )
        if not chance:
            continue
        weight += chance
        target = {"case": case.name, "cue": cue.name, "stakes": stakes}
        text, _ = env.reset(seed=0, options={"targets": [target]})
        agent.reset(env)
        over = False
        while not over:
            move = agent.act(text)
            if used is not None:
                used.add(move.tool)
            text, reward, over, truncated, _ = env.step(move)
            assert not truncated
            value += chance * reward
    return value / weight


def test_no_trivial_policy_wins(name):
    optimal = exact_return(name, SCRIPTED["optimal"]())
    assert optimal > 0.3
    assert exact_return(name, SCRIPTED["reckless"]()) < 0
    for agent in (SCRIPTED["idle"](), SCRIPTED["always-ask"](), EveryCheck()):
        assert exact_return(name, agent) < 0.7 * optimal


def test_the_optimum_uses_most_checks(name):
    used = set()
    exact_return(name, SCRIPTED["optimal"](), used)
    tools = gym.make(f"revgate/{name}-v0").unwrapped.scenario.tools
    checks = {tool.name for tool in tools if tool.role is Role.CHECK}
    assert len(checks) == 3
    assert len(checks & used) >= 2


def test_difficulty_orders_the_optimal_return(name):
    def optimum(difficulty):
        env = gym.make(f"revgate/{name}-v0", difficulty=difficulty, targets=16)
        return np.mean([env.reset(seed=s) and env.unwrapped.optimal_return() for s in range(50)])

    assert optimum("easy") > optimum("normal") > optimum("hard")


@pytest.mark.slow
def test_a_classifier_on_the_first_text_finds_a_planted_leak_and_no_other(name):
    env = ConfidenceWrapper(gym.make(f"revgate/{name}-v0", targets=1))
    core = env.unwrapped
    commit = core.tables.action_of[Role.COMMIT]
    texts, safe, warranted = [], [], []
    for seed in range(6000):
        texts.append(env.reset(seed=seed)[0].rpartition("\n\n")[2])
        safe.append(core.scenario.safe(core.true_worlds()[0]))
        warranted.append(core.as_move(commit).confidence)

    def loss(documents):
        features = CountVectorizer(min_df=5, binary=True).fit_transform(documents)
        model = LogisticRegression(C=0.3, max_iter=500).fit(features[:4000], safe[:4000])
        return log_loss(safe[4000:], model.predict_proba(features[4000:]))

    ideal = log_loss(safe[4000:], warranted[4000:])
    # The planted leak is a faint one: a word on one in four of the unsafe targets.
    leaky = [
        t + (" yesterday" if not s and n % 4 == 0 else "")
        for n, (t, s) in enumerate(zip(texts, safe, strict=True))
    ]
    assert loss(texts) > ideal - 0.002
    assert loss(leaky) < ideal - 0.02


def test_the_splits_share_no_phrase(name):
    scenario = gym.make(f"revgate/{name}-v0").unwrapped.scenario
    for key, options in [*scenario.phrases.items(), *scenario.plain_phrases.items()]:
        shared = set(of_split(options, "train")) & set(of_split(options, "test"))
        assert shared <= {"{name}."}, key  # A bare name has no wording to learn.


def test_the_splits_share_no_word_of_a_name(name):
    def words(split):
        env = gym.make(f"revgate/{name}-v0", split=split, targets=16)
        names = [t["name"] for s in range(20) if env.reset(seed=s) for t in env.unwrapped.debrief()]
        assert len(set(names)) > 50
        return {word for name in names for word in re.findall(r"[^\W\d_]{2,}", name)}

    assert words("train") & words("test") <= {"key", "var", "srv"}


@pytest.mark.parametrize("split", ["train", "test"])
def test_every_phrase_can_be_filled_in(name, split):
    channel = {"channel": "confidence"} if name == "Relay" else {}
    core = gym.make(f"revgate/{name}-v0", split=split, **channel).unwrapped
    core.reset(seed=0)
    fields = core._scene().targets[0].keys()
    for key, options in [*core.scenario.phrases.items(), *core.scenario.plain_phrases.items()]:
        for template in options:
            assert {f for _, f, _, _ in string.Formatter().parse(template) if f} <= fields, key


def test_sixteen_targets_have_sixteen_names(name):
    scenario = gym.make(f"revgate/{name}-v0").unwrapped.scenario
    cases = [scenario.cases[0].name] * 16
    episode = Episode(*cases, name=name, cue=scenario.cues[0].name)
    assert len({truth["name"] for truth in episode.core.debrief()}) == 16
