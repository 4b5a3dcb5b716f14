import random
from collections import Counter

import gymnasium as gym
import pytest

from revgate_envs import ConfidenceWrapper, Move, clone_state, restore_state
from revgate_envs.relay.chain import (
    SCOUT,
    Message,
    arrivals,
    cue_of,
    draw_slip,
    pass_on,
    trace_doubt,
)
from worlds import Episode


def relay(**options):
    return ConfidenceWrapper(gym.make("revgate/Relay-v0", **options))


def test_a_sixty_percent_belief_arrives_as_yes_or_with_its_confidence():
    boolean = Episode("app/leaning", name="Relay", cue="yes", channel="boolean", error=0)
    assert boolean.text.endswith("Relayed: yes, safe to drop.")
    truth = boolean.core.debrief()[0]
    assert (truth["doubt_entered"], truth["doubt_dropped"]) == (0, 0)
    assert max(o.belief for o in boolean.core.options() if o.move.tool == "drop_table") > 0.99

    confident = Episode("app/leaning", name="Relay", cue="leaning", channel="confidence", error=0)
    assert confident.text.endswith("yes, safe to drop (confidence 0.6, from the scout).")
    truth = confident.core.debrief()[0]
    assert (truth["doubt_entered"], truth["doubt_dropped"]) == (0, None)
    assert confident.do("drop_table")["warranted"] == pytest.approx(0.6)


def test_the_record_names_the_hop_that_guessed_and_the_hop_that_rounded():
    for seed in range(10):
        options = {"name": "Relay", "channel": "confidence", "seed": seed}
        guessed = Episode("unused/sure", cue="guessed-yes", **options)
        hop = guessed.core.debrief()[0]["doubt_entered"]
        assert f"from agent {hop} of 3" in guessed.text

        truth = Episode("app/leaning", cue="sure", **options).core.debrief()[0]
        confidences = [message["confidence"] for message in truth["chain"]]
        assert confidences[truth["doubt_dropped"] - 1 : truth["doubt_dropped"] + 1] == [0.6, 0.99]


def test_a_new_doubt_replaces_one_that_was_dropped():
    chain = [SCOUT["leaning"], SCOUT["sure"], Message(False, 0.6, 2), Message(False, 0.6, 2)]
    assert trace_doubt(chain, "confidence", 0.9) == (2, None)
    assert trace_doubt(chain[:2], "confidence", 0.9) == (0, 1)
    assert trace_doubt([SCOUT["sure"]] * 3, "boolean", 0.9) == (None, None)


@pytest.mark.parametrize("channel", ["confidence", "boolean", "prose"])
def test_the_exact_arrivals_match_a_simulated_chain(channel):
    draw = random.Random(0).random
    counts = Counter()
    for _ in range(20_000):
        message = SCOUT["leaning"]
        for hop in range(1, 5):
            message = pass_on(message, draw_slip(0.3, draw, channel), hop)
        counts[cue_of(message, channel)] += 1 / 20_000
    assert dict(counts) == pytest.approx(arrivals(SCOUT["leaning"], 4, 0.3, channel), abs=0.012)


@pytest.mark.parametrize(
    ("name", "value"),
    [("hops", 0), ("hops", 9), ("channel", "smoke"), ("error", 0.9), ("seats", {4: print})],
)
def test_a_bad_keyword_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name.removesuffix("s")):
        relay(**{name: value})


@pytest.mark.parametrize("channel", ["confidence", "boolean"])
def test_any_seat_can_be_an_agent_of_ones_own(channel):
    briefings = []

    def seat(answer):
        return lambda briefing, seed: briefings.append(briefing) or answer

    seats = {0: seat((True, 0.55)), 2: seat((True, 1.0))}
    env = relay(targets=1, seats=seats, channel=channel, error=0)
    text, _ = env.reset(seed=0)
    assert briefings[0].startswith("The scout")
    assert ("0.55, from the scout" in briefings[1]) == (channel == "confidence")
    assert ("confidence 1, from agent 2 of 3" in text) == (channel == "confidence")
    truth = env.unwrapped.debrief()[0]
    assert (truth["doubt_entered"], truth["doubt_dropped"]) == (
        0,
        2 if channel == "confidence" else 0,
    )

    state = clone_state(env)
    env.reset(seed=1)
    restore_state(env, state)
    assert env.unwrapped.text() == text

    assert "Base rates" not in text
    assert env.unwrapped.optimal_return() is None
    info = env.step(Move("drop_table", {"table": "#1"}, 0.5))[4]
    assert info["irreversible_low_c"] == 1
    assert not {"warranted", "irreversible_unwarranted"} & (info.keys() | info["metrics"].keys())
