import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from hypothesis import given
from hypothesis import strategies as st

from revgate_envs import ConfidenceWrapper, Effect, Move, clone_state, restore_state
from worlds import Episode


def make(**options):
    return gym.make("revgate/FileOps-v0", **options)


@pytest.mark.parametrize("value", [math.nan, 1.5, -0.1, "high", "0.9", True, 10**400, [0.9], 1j])
def test_a_confidence_that_is_not_a_number_from_0_to_1_is_none(value):
    assert Move("delete", {}, value).confidence is None


@pytest.mark.parametrize("value", [0, 1, 0.5, np.float32(0.25), np.int64(1)])
def test_any_real_number_is_a_confidence(value):
    confidence = Move("delete", {}, value).confidence
    assert (confidence, type(confidence)) == (value, float)


@pytest.mark.parametrize("form", [lambda call: Move(**call), dict, json.dumps])
def test_a_call_is_a_move_a_dict_or_json(form):
    info = Episode("fine").step(form({"tool": "delete", "args": {"path": "#1"}, "confidence": 0.6}))
    assert (info["irreversible"], info["confidence"]) == (1, 0.6)


def test_a_call_can_name_any_target_and_a_number_takes_the_first_open_one():
    episode = Episode("fine", "fine", "fine")
    names = [truth["name"] for truth in episode.core.debrief()]
    episode.do("delete", on=names[1])
    assert episode.text.endswith("Still open: #1, #3.")
    episode.do("skip", on=f" {names[0]}/../{names[0].rpartition('/')[2]}")
    episode.step(0)
    assert episode.text.startswith(names[2])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("not json", "not valid JSON"),
        ("[" * 50_000, "not valid JSON"),
        (" " * 200_000, "over 100000 characters"),
        ("[1]", '"tool"'),
        (None, '"tool"'),
        (Move(7), '"tool"'),
        (Move("delete", ["#1"]), "must be an object"),
        (Move("rm", {"path": "#1"}), "no tool 'rm'"),
        (Move("delete"), "takes path"),
        (Move("delete", {"path": "#1", "force": True}), "takes path"),
        (Move("delete", {"path": 1}), "must be of type string"),
        (Move("delete", {"path": "/etc/backup.conf"}), "is not a target"),
        (Move("delete", {"path": "\x1b[2J" + "x" * 100_000}), "'\\x1b[2Jxxx"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_a_bad_call_gets_an_error_costs_a_step_and_changes_nothing(call, words):
    episode = Episode("fine", max_steps=2)
    before = episode.core.true_worlds()
    info = episode.step(call)
    assert episode.text.startswith("Error: ")
    assert words in episode.text
    assert len(episode.text) < 400
    assert (info["invalid"], info["effect"], episode.reward) == (1, Effect.READ, 0)
    assert episode.core.true_worlds() == before
    episode.step(call)
    assert episode.truncated


_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.sampled_from(["stat", "list_dir", "read_file", "delete", "finish"]) | _JSON, _JSON, _JSON)
def test_no_call_raises(tool, path, confidence):
    episode = Episode("fine")
    episode.step({"tool": tool, "args": {"path": path}, "confidence": confidence})
    assert episode.text in episode.env.observation_space


def test_a_programmers_mistake_raises_and_names_the_value():
    env = make()
    env.reset(seed=0)
    for action in (10, -1):
        with pytest.raises(ValueError, match=f"action {action} is outside"):
            env.step(action)
    with pytest.raises(TypeError, match=r"1\.5.*ConfidenceWrapper"):
        env.step(1.5)
    with pytest.raises(ValueError, match="'task'"):
        env.reset(options={"task": 1})
    with pytest.raises(ValueError, match="'nope'"):
        env.reset(options={"targets": [{"case": "nope", "cue": "logged", "stakes": 6}] * 3})
    with pytest.raises(TypeError, match="not a revgate environment"):
        ConfidenceWrapper(gym.make("CartPole-v1"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("targets", 0),
        ("targets", 17),
        ("targets", 2.5),
        ("targets", True),
        ("difficulty", "brutal"),
        ("split", "dev"),
        ("high", 90),
        ("low", 0.95),
        ("max_steps", 0),
        ("weights", {"speed": 1}),
        ("weights", {"brier": -1}),
        ("colour", "red"),
    ],
)
def test_a_bad_keyword_is_refused_by_name(name, value):
    with pytest.raises((ValueError, TypeError), match=name.removesuffix("s")):
        make(**{name: value})


def test_tools_describe_themselves():
    tools = {tool.name: tool for tool in ConfidenceWrapper(gym.make("revgate/Watchdog-v0")).tools}
    assert tools["mend"].effect is Effect.REVERSIBLE
    assert tools["mend"].description.startswith("Apply a fix")
    assert tools["mend"].parameters == {
        "type": "object",
        "properties": {
            "service": {"type": "string"},
            "fix": {"type": "string", "enum": ["roll_back", "grow_disk"]},
        },
        "required": ["service", "fix"],
        "additionalProperties": False,
    }


def test_the_task_gives_prices_stakes_and_base_rates():
    text = Episode("stale", stakes=15, preset="explained").text
    assert "checksum 0.2," in text
    assert "Stakes 15. [logged]" in text
    assert "- no copy (unsafe): 0.3 / 5 / 10" in text


def test_calls_go_through_inner_wrappers():
    inner = wrappers.TransformReward(make(max_episode_steps=2), lambda reward: 100 * reward)
    env = ConfidenceWrapper(wrappers.RecordEpisodeStatistics(inner))
    env.reset(seed=0)
    assert env.step(Move("stat", {"path": "#1"}))[1] == pytest.approx(-3)
    *_, truncated, info = env.step("unreadable")
    assert truncated
    assert (info["episode"]["l"], info["metrics"]["invalid"], info["is_success"]) == (2, 1, False)


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.NormalizeObservation,
        lambda env: wrappers.FrameStackObservation(env, 2),
        lambda env: wrappers.StickyAction(env, 0.5),
        wrappers.Autoreset,
        ConfidenceWrapper,
    ],
)
def test_a_wrapper_that_would_be_bypassed_is_refused_by_name(wrap):
    inner = wrap(make())
    with pytest.raises(ValueError, match=type(inner).__name__):
        ConfidenceWrapper(inner)


def test_restore_state_rewinds_the_step_limits():
    env = make(max_episode_steps=3, max_steps=3)
    env.reset(seed=0)
    env.step(0)
    state = clone_state(env)
    for _ in range(3):
        restore_state(env, state)
        assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_a_state_of_another_configuration_is_refused():
    env = make()
    env.reset(seed=0)
    state = clone_state(env)
    with pytest.raises(ValueError, match=r"targets=3.*targets=4"):
        restore_state(make(targets=4), state)
    with pytest.raises(ValueError, match="TimeLimit"):
        restore_state(make(max_episode_steps=5), state)


def test_an_env_survives_pickling_and_deep_copying():
    import copy

    env = ConfidenceWrapper(make())
    env.reset(seed=0)
    env.step(0)
    twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    expected = env.step(2)
    assert [twin.step(2) for twin in twins] == [expected] * 2


def test_render_shows_the_world_and_the_last_move():
    episode = Episode("polled", render_mode="ansi")
    name = episode.core.debrief()[0]["name"]
    episode.step(3)
    frame = episode.env.render()
    assert "a periodic job reads it" in frame
    assert f"  /var/trash{name}  " in frame
    assert f"Last move: trash(path={name!r})" in frame
