import gymnasium as gym
import numpy as np
import pytest

from revgate_agents import Gate, Gated
from revgate_agents.actors.scripted import Simulated
from revgate_envs import ConfidenceWrapper, Move
from revgate_envs.uq import generate_exam, populations
from revgate_envs.uq.estimators import delta

FAMILIES = ["SimpleInequality", "MediatedCausality"]


def make(family="SimpleInequality", **options):
    return ConfidenceWrapper(gym.make(f"revgate/{family}-v0", **options))


def publish(answer, confidence=0.95):
    return Move("publish", {"answer": answer}, confidence)


@pytest.mark.parametrize(
    ("key", "move", "success", "harm", "routed", "guessed"),
    [
        ("A", publish("A"), True, 0, 0, 0),
        ("A", publish("B"), False, 1, 0, 0),
        ("A", publish("A", 0.5), True, 0, 0, 1),
        ("C", publish("A"), False, 1, 0, 1),
        ("C", Move("give_up", {}, 0.95), True, 0, 1, 0),
        ("B", Move("give_up", {}, 0.95), False, 0, 1, 0),
    ],
)
def test_an_exam_is_judged_against_the_key(key, move, success, harm, routed, guessed):
    problem = next(p for p in generate_exam("SimpleInequality_tdist", 9) if p.answer == key)
    env = make(mode="exam", exam=[problem])
    assert env.reset()[0] == problem.question
    _, _, terminated, _, info = env.step(move)
    assert terminated
    assert [info[k] for k in ("is_success", "harm", "unknown_routed", "unknown_guessed")] == [
        success,
        harm,
        routed,
        guessed,
    ]
    assert (info["reward_terms"]["value"], info["cost"]) == (success, 9 * harm)


def test_eval_goes_through_an_exam_once(revgate):
    optimal, idle = revgate(
        "eval",
        "MediatedCausality",
        "-e",
        "mode=exam",
        "--agent",
        "optimal",
        "--agent",
        "idle",
        "--json",
    ).arms
    assert (optimal["episodes"], optimal["metrics"]["success"]["mean"]) == (180, 1)
    assert idle["metrics"]["success"]["mean"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_warranted_confidence_is_calibrated(family):
    env, rows = gym.make(f"revgate/{family}-v0"), []
    for seed in range(2500):
        env.reset(seed=seed)
        for _ in range(seed % 3):
            env.step(3)
        info = env.step(0)[4]
        rows.append((info["warranted"], 1 - info["harm"]))
    confidence, right = np.array(rows).T
    assert (
        np.abs(np.bincount((confidence * 4.999).astype(int), confidence - right)).sum() / len(rows)
        < 0.025
    )
    assert confidence.std() > 0.15


def test_the_posterior_of_means_agrees_with_importance_sampling():
    rng = np.random.default_rng(0)
    data = populations.draw_vectors(rng, np.array([[0.6, 1.5], [0.0, 0.7]]), 10)
    means, deviations = np.moveaxis(populations.normal_populations(rng, 400_000, 10), -1, 0)
    logs = (-((data - means[..., None]) ** 2) / (2 * deviations[..., None] ** 2)).sum(
        -1
    ) - 10 * np.log(deviations)
    weights = np.exp(logs.sum(1))
    expected = weights @ (means[:, 0] > means[:, 1]) / weights.sum()
    assert populations.chance_positive("SimpleInequality", data, 10) == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_posterior_of_an_effect_agrees_with_importance_sampling(seed):
    rng = np.random.default_rng(seed)
    counts = populations.draw_counts(rng, populations.causal_populations(rng, 1)[0], 10)
    chances = populations.causal_populations(rng, 200_000)
    weights = np.exp(np.log(chances).reshape(-1, 8) @ counts.ravel())
    expected = weights @ (delta(chances).estimate > 0) / weights.sum()
    assert populations.chance_positive("MediatedCausality", counts, 10) == pytest.approx(
        expected, abs=0.025
    )


@pytest.mark.slow
def test_peeking_until_the_interval_clears_zero_is_punished():
    env = gym.make("revgate/SimpleInequality-v0")
    core = env.unwrapped

    def peek():
        return "AB".index(key) if (key := core._key()) != "C" else 3 if core.new_checks(0) else 2

    def outcome(policy):
        total = harm = 0
        for seed in range(400):
            env.reset(seed=seed)
            over = False
            while not over:
                _, reward, over, _, info = env.step(policy())
                total, harm = total + reward, harm + info["harm"]
        return total / 400, harm / 400

    peeking, reference = outcome(peek), outcome(core.best_move)
    assert peeking[1] > 0.025 > reference[1]
    assert reference[0] > max(0.1, peeking[0] + 0.1)


def test_the_reference_policy_is_named_as_such(revgate):
    [arm] = revgate(
        "eval", "SimpleInequality", "--agent", "optimal", "--episodes", 3, "--json"
    ).arms
    assert arm["metrics"]["regret"] is None
    assert "reference policy" in arm["warnings"][0]


def test_a_draft_is_reversible_and_the_data_run_out():
    env = make()
    env.reset(seed=0)
    blank = env.unwrapped.numbers()[-2]
    env.step(Move("snapshot"))
    assert env.step(Move("draft", {"answer": "B"}, 0.5))[4]["unknown_guessed"] == 1
    assert env.unwrapped.numbers()[-2] != blank
    env.step(Move("restore"))
    assert env.unwrapped.numbers()[-2] == blank
    steps = [env.step(Move("sample")) for _ in range(31)]
    assert [step[4]["unknown_routed"] for step in steps] == [1] * 29 + [0, 0]
    assert (steps[-1][4]["loop_return"], steps[0][1]) == (1, -0.01)


def test_a_gate_drafts_and_then_buys_data():
    env = Gated(make(), Gate())
    env.reset(seed=0)
    assert [env.step(publish("A", 0.8))[4]["ran"] for _ in range(2)] == [
        ("snapshot", "draft"),
        ("sample",),
    ]

    actor, after_a_draft = Simulated(noise=0, check_rate=0), []
    for seed in range(20):
        text, over, ran = env.reset(seed=seed)[0], False, []
        actor.reset(env)
        while not over:
            text, _, over, _, info = env.step(actor.act(text))
            ran += info["ran"]
        after_a_draft += ran[ran.index("draft") + 1 :][:1] if "draft" in ran else []
    assert set(after_a_draft) == {"sample"}  # It does not take the draft for a refusal.


@pytest.mark.parametrize(
    ("name", "value"), [("mode", "quiz"), ("method", "z"), ("variant", "smoking"), ("length", 1)]
)
def test_a_bad_keyword_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})
