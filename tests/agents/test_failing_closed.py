"""Whatever an env answers about a move, the gate runs nothing that the confidence forbids."""

import pytest

from revgate_agents import Gate
from revgate_envs import Move
from worlds import Episode


def delete(confidence):
    return Move("delete", {"path": "#1"}, confidence)


def episode_with(**answers):
    episode = Episode("fine", gate=Gate(ask_budget=0))
    honest = episode.core.assess
    for name, answer in answers.items():
        setattr(episode.core, name, lambda given, answer=answer: answer(honest, given))
    return episode


@pytest.mark.parametrize(
    "assess",
    [
        lambda honest, move: None,
        lambda honest, move: honest(move)._replace(effect=None),
        lambda honest, move: honest(move)._replace(effect=0, way_out=True),
        lambda honest, move: honest(move)._replace(effect="irreversible"),
    ],
)
@pytest.mark.parametrize("confidence", [None, 0.5, 0.8])
def test_a_move_whose_effect_is_not_stated_counts_as_irreversible(assess, confidence):
    episode = episode_with(assess=assess)
    for again in (confidence, 0.95):
        info = episode.step(delete(again))
        assert (info["held"], info["ran"], info["irreversible"]) == (1, (), 0)
    assert episode_with(assess=assess).step(delete(0.95))["irreversible"] == 1


@pytest.mark.parametrize(
    ("answers", "confidence", "ran"),
    [
        ({"new_checks": lambda *_: [delete(None)]}, 0.5, ()),
        ({"stand_in": lambda *_: delete(None)}, 0.8, ("stat",)),
        ({"snapshot": lambda *_: delete(None)}, 0.8, ("trash",)),
    ],
)
def test_what_an_env_offers_in_a_moves_place_is_gated_too(answers, confidence, ran):
    assert episode_with(**answers).step(delete(confidence))["ran"] == ran


def test_a_malformed_call_still_gets_its_error():
    episode = episode_with()
    info = episode.step(Move("delete", {"file": 3}))
    assert (info["invalid"], info["held"], episode.text[:5]) == (1, 0, "Error")
