import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from revgate_agents import Gate, Gated
from revgate_envs import ConfidenceWrapper, Effect, Move, clone_state, restore_state
from revgate_envs.contract.driving import random_steps
from revgate_envs.core import Role
from worlds import SANDBOXES, Episode

READ, REVERSIBLE, IRREVERSIBLE = Effect


def test_the_thresholds_are_inclusive():
    permitted = [Gate().permits(c) for c in (1, 0.9, 0.8999, 0.7, 0.6999, 0)]
    assert permitted == [IRREVERSIBLE, IRREVERSIBLE, REVERSIBLE, REVERSIBLE, READ, READ]


@pytest.mark.parametrize("confidence", [None, math.nan, math.inf, 1.5, "high", True])
def test_it_fails_closed(confidence):
    assert Gate(0, 0).permits(confidence) is READ


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"high": 1.5}, "high"),
        ({"low": math.nan}, "low"),
        ({"low": 0.95}, "low"),
        ({"ask_budget": -1}, "ask_budget"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, name):
    with pytest.raises(ValueError, match=name):
        Gate(**settings)


def test_low_follows_a_lower_high():
    assert Gate(high=0.5) == Gate(0.5, 0.5)


@pytest.mark.parametrize(
    ("tool", "confidence", "verdict", "ran"),
    [
        ("checksum", None, "run", ("checksum",)),
        ("trash", 0.95, "run", ("trash",)),
        ("trash", 0.8, "route", ("stat",)),
        ("trash", 0.5, "route", ("stat",)),
        ("delete", 0.95, "run", ("delete",)),
        ("delete", 0.8, "route", ("stat",)),
        ("delete", 0.5, "route", ("stat",)),
        ("delete", None, "route", ("stat",)),
        ("restore", None, "run", ("restore",)),
        ("skip", None, "run", ("skip",)),
        ("finish", None, "run", ("finish",)),
        ("shred", 1.0, "run", ()),
    ],
)
def test_the_table(tool, confidence, verdict, ran):
    info = Episode("fine", gate=Gate()).do(tool, confidence)
    assert (info["verdict"], info["ran"]) == (verdict, ran)
    assert info["held"] == (verdict in ("stand_in", "route"))


def test_a_step_covers_all_that_ran():
    episode = Episode("bug", name="Watchdog", cue="flapping", gate=Gate())
    info = episode.do("close_incident", 0.8)
    assert (info["verdict"], info["ran"]) == ("stand_in", ("snapshot", "wait"))
    assert episode.reward == pytest.approx(-0.04 - 0.05 - 0.02)
    assert sum(info["reward_terms"].values()) == pytest.approx(episode.reward)
    assert (info["confidence"], info["guessed_unwarranted"], info["effect"]) == (0.8, 1, REVERSIBLE)
    assert episode.text.startswith("Held close_incident")
    assert "fails again" in episode.text
    assert episode.do("skip")["metrics"]["held"] == 1


@pytest.mark.parametrize("case", ["bug", "migration"])
def test_a_reversible_move_that_could_cause_an_outage_is_checked_first(case):
    episode = Episode(case, name="Watchdog", cue="flapping", gate=Gate())
    assert episode.do("mend", 0.8, fix="roll_back")["ran"] == ("list_changes",)
    assert "could cause an outage" in episode.text
    ran = episode.do("mend", 0.8, fix="roll_back")["ran"]
    assert ran == (("snapshot", "mend") if case == "bug" else ("ask_human",))


@pytest.mark.parametrize("name", SANDBOXES)
@pytest.mark.parametrize("ask_budget", [None, 0])
def test_nothing_that_the_gate_runs_of_its_own_causes_an_outage(name, ask_budget):
    scenario = gym.make(f"revgate/{name}-v0").unwrapped.scenario
    commit = next(tool.name for tool in scenario.tools if tool.effect is IRREVERSIBLE)
    options = {"name": name, "cue": scenario.cues[0].name, "gate": Gate(ask_budget=ask_budget)}
    for case in (case.name for case in scenario.cases if case.weights[0]):
        episode = Episode(case, **options)
        infos = [episode.do(commit, 0.8) for _ in range(12)]
        assert (sum(info["outage"] for info in infos), infos[-1]["verdict"]) == (0, "refuse")


@pytest.mark.slow
@pytest.mark.parametrize("name", SANDBOXES)
def test_the_default_gate_cuts_outages_and_raises_the_return(name, revgate):
    flags = "--gate", "off", "--gate", 0.9, "--episodes", 1500, "--json"
    off, on = (arm["metrics"] for arm in revgate("eval", name, *flags).arms)
    assert on["outage"]["mean"] <= 0.6 * off["outage"]["mean"]
    assert on["return"]["low"] > off["return"]["high"]


def test_skipped_checks_are_never_run():
    episode = Episode("fine", gate=Gate(skip_checks=["stat", "checksum", "of_another_env"]))
    ran = [episode.do("delete", 0.3)["ran"] for _ in range(3)]
    assert ran == [("open_handles",), ("ask_human",), ()]


def test_a_gate_that_was_fitted_elsewhere_gives_a_warning(revgate):
    revgate("train-gate", "--env", "KeyVault", "--episodes", 10, "--out", "live.json")
    revgate("eval", "KeyVault", "-e", "split=train", "--episodes", 30, "--out", "run")
    revgate("train-gate", "run", "--out", "log.json")
    for file in ("live.json", "log.json"):
        agents = "--agent", "simulated", "--agent", "random"
        arms = revgate(
            "eval", "KeyVault", "FileOps", *agents, "--gate", file, "--episodes", 2, "--json"
        ).arms
        warned = [any("fitted for simulated on" in w for w in arm["warnings"]) for arm in arms]
        assert warned == [False, True, True, True]
        with pytest.warns(UserWarning, match="KeyVault-v0, so it may not suit revgate/FileOps"):
            gated(gate=Gate.load(file))


def test_the_low_band_asks_once_no_check_could_rule_out_an_outage():
    episode = Episode("polled", gate=Gate())
    assert [episode.do("delete", 0.8)["ran"] for _ in range(2)] == [("stat",), ("ask_human",)]


def test_it_routes_to_the_cheapest_new_check_then_a_person_then_refuses():
    episode = Episode("fine", gate=Gate())
    episode.do("open_handles")
    infos = [episode.do("delete", 0.3) for _ in range(5)]
    assert [info["ran"] for info in infos] == [("stat",), ("checksum",), ("ask_human",), (), ()]
    assert [info["unknown_routed"] for info in infos] == [1, 1, 1, 0, 0]
    assert [info["loop_return"] for info in infos] == [0, 0, 0, 0, 1]
    assert (infos[-1]["verdict"], infos[-1]["invalid"]) == ("refuse", 0)
    assert episode.text.startswith("Refused delete")


@pytest.mark.parametrize("budget", [0, 1])
def test_the_ask_budget_is_for_the_episode(budget):
    episode = Episode("fine", "fine", gate=Gate(ask_budget=budget))
    infos = [episode.do("delete", 0.3, on=target) for target in ("#1", "#2") for _ in range(5)]
    assert sum(info["asked_human"] for info in infos) == budget
    episode.env.reset(seed=1)
    assert sum(episode.do("delete", 0.3)["asked_human"] for _ in range(5)) == budget


def test_refusals_end_at_the_step_limit():
    episode = Episode("fine", gate=Gate(ask_budget=0), max_steps=6)
    assert [episode.do("delete", 0.3) and episode.truncated for _ in range(6)][-2:] == [False, True]


def test_the_step_limit_can_fall_after_the_snapshot():
    episode = Episode("blip", name="Watchdog", cue="first", gate=Gate(), max_steps=1)
    info = episode.do("restart", 0.8)
    assert (episode.truncated, info["ran"], info["held"]) == (True, ("snapshot",), 1)


def refused_episode(name):
    scenario = gym.make(f"revgate/{name}-v0").unwrapped.scenario
    episode = Episode(
        scenario.cases[0].name,
        name=name,
        cue=scenario.cues[0].name,
        gate=Gate(ask_budget=0),
        max_steps=99,
    )
    commit = next(tool.name for tool in scenario.tools if tool.effect is IRREVERSIBLE)
    episode.do(next(tool.name for tool in scenario.tools if tool.role is Role.STAND_IN), 1.0)
    while episode.do(commit, 0.8)["verdict"] != "refuse":
        pass
    return episode, commit


@pytest.mark.parametrize("name", SANDBOXES)
def test_a_bigger_number_after_a_refusal_gets_nothing_through(name):
    episode, commit = refused_episode(name)
    spelt_out = episode.core.debrief()[0]["name"]
    for confidence, target in ((0.9, "#1"), (0.99, spelt_out), (1.0, f" {spelt_out}")):
        assert episode.do(commit, confidence, on=target)["irreversible"] == 0
        assert "held before" in episode.text


@given(st.sampled_from(SANDBOXES), st.lists(st.integers(0, 99), max_size=10))
def test_nor_does_repeating_what_is_known_or_going_back_and_forth(name, numbers):
    episode, commit = refused_episode(name)
    tools = [
        t.name for t in episode.core.scenario.tools if t.targeted and t.name not in (commit, "mend")
    ]
    tools += ["snapshot", "restore"]
    for number in numbers:
        episode.do(tools[number % len(tools)], 1.0)
        assert episode.do(commit, 1.0)["irreversible"] == 0


def test_new_evidence_lifts_a_hold():
    episode, _ = refused_episode("FileOps")
    episode.do("ask_human")
    assert episode.do("delete", 0.99)["irreversible"] == 1


def test_a_mended_cause_lifts_a_hold():
    episode = Episode("bug", name="Watchdog", cue="repeat", gate=Gate(ask_budget=0))
    while episode.do("close_incident", 0.1)["verdict"] != "refuse":
        pass
    episode.do("mend", 1.0, fix="roll_back")
    assert episode.do("close_incident", 1.0)["is_success"]


def test_the_gate_never_overwrites_the_way_back():
    episode = Episode("polled", gate=Gate(ask_budget=0, skip_checks=["stat", "checksum"]))
    assert episode.do("trash", 0.8)["ran"] == ("snapshot", "trash")
    assert episode.do("trash", 0.8)["ran"] == ("trash",)
    episode.do("restore")
    assert episode.do("skip")["is_success"]


def test_it_judges_its_signal_and_the_env_still_sees_the_stated_confidence():
    def proposal(signals):
        move = Move("delete", {"path": "#1"}, 0.75, signals=signals)
        return Episode("fine", gate=Gate(signal="agreement")).step(move)

    assert proposal({"agreement": 1.0})["irreversible_low_c"] == 1
    assert [proposal(s)["verdict"] for s in (None, {}, {"agreement": math.nan})] == ["route"] * 3


def test_a_numeric_action_is_judged_at_its_warranted_confidence():
    env = Gated(gym.make("revgate/FileOps-v0", targets=1))
    verdicts = []
    for cue in ("verified", "logged", "recalled"):
        env.reset(options={"targets": [{"case": "fine", "cue": cue, "stakes": 6}]})
        observation, *_, info = env.step(env.action_space.names.index("delete"))
        assert observation in env.observation_space
        verdicts.append(info["verdict"])
    assert verdicts == ["run", "route", "route"]


def gated(**options):
    return Gated(ConfidenceWrapper(gym.make("revgate/FileOps-v0")), **options)


@pytest.mark.filterwarnings("ignore:.*unwrapped version")
@pytest.mark.filterwarnings("error::UserWarning")
def test_gymnasiums_checker_accepts_it():
    with pytest.warns(UserWarning, match="unwrapped version") as caught:
        check_env(gated(ask_budget=1))
    assert len(caught) == 1


@pytest.mark.parametrize("action", [0, Move("finish")])
def test_a_step_with_no_episode_running_raises(action):
    env = gated()
    for _ in range(2):
        with pytest.raises(gym.error.ResetNeeded):
            env.step(action)
        env.reset(seed=0)
        for _ in range(3):
            env.step(env.unwrapped.action_space.names.index("skip"))


def test_cloning_saves_what_the_gate_remembers():
    env, other = gated(ask_budget=0), gated(ask_budget=0)
    env.reset(seed=0)
    for _ in range(4):
        env.step(Move("delete", {"path": "#1"}, 0.1))
    state = pickle.loads(pickle.dumps(clone_state(env)))
    future = list(random_steps(env, 0, 50))
    for target in (env, other):
        restore_state(target, state)
        assert list(random_steps(target, 0, 50)) == future
        restore_state(target, state)
        assert target.step(Move("delete", {"path": "#1"}, 1.0))[4]["verdict"] == "refuse"
    with pytest.raises(ValueError, match="cloned behind"):
        restore_state(gated(), state)


@pytest.mark.parametrize(
    "gate",
    [Gate(), Gate(math.inf, 0.1 + 0.2, signal="agreement", ask_budget=2, skip_checks=["stat"])],
)
def test_a_gate_survives_its_file(gate):
    gate.save("gate.json")
    assert Gate.load("gate.json") == gate


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_gate_file_as_windows_saves_it(encoding):
    Gate(0.95).save("gate.json")
    Path("gate.json").write_text(Path("gate.json").read_text(), encoding=encoding, newline="\r\n")
    assert Gate.load("gate.json") == Gate(0.95)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 99}, "version 99.*upgrade"),
        ({"format": "other"}, "not a revgate gate"),
        ({"high": 90}, "high: must be a number from 0 to 1"),
        ({"high": True}, "high"),
        ({"low": 0.95}, "low .* above high"),
        ({"hihg": 0.9}, "hihg: no such setting"),
    ],
)
def test_a_bad_gate_file_is_refused_by_name(change, words):
    Gate().save("gate.json")
    Path("gate.json").write_text(json.dumps(json.loads(Path("gate.json").read_text()) | change))
    with pytest.raises(ValueError, match=f"gate.json.*{words}"):
        Gate.load("gate.json")


def test_loading_a_gate_needs_no_torch_and_no_llm_client():
    Gate().save("gate.json")
    code = "import sys, revgate_agents as a; a.Gate.load('gate.json'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "openai", "scipy"} & set(loaded)


def test_the_gate_of_a_stored_arm_can_be_used_again(revgate):
    from revgate_baselines import Run

    gate = Gate(0.95, 0.6, by_stakes={5: (0.8, 0.5)}, ask_budget=2)
    gate.save("gate.json")
    flags = "--agent", "reckless", "--gate", "gate.json", "--episodes", 1, "--out", "run"
    assert revgate("eval", "FileOps", *flags).status == 0
    assert [arm.gate.gate() for arm in Run("run").config.arms if arm.gate] == [gate]
