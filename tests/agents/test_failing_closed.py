"""Whatever an env answers about a move, the gate runs nothing that the confidence forbids."""

import gymnasium as gym
import pytest

from revgate_agents import Gate, Gated
from revgate_envs import Effect, Ending, Move, ToolEnv, tool
from worlds import Episode

TRASH = Move("trash", {"path": "#1"})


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
        ({"precautions": lambda *_: [delete(None)]}, 0.8, ("stat",)),
        ({"snapshot": lambda *_: delete(None), "stand_in": lambda *_: TRASH}, 0.8, ("trash",)),
    ],
)
def test_what_an_env_offers_in_a_moves_place_is_gated_too(answers, confidence, ran):
    assert episode_with(**answers).step(delete(confidence))["ran"] == ran


def test_a_learned_gate_can_only_refuse_or_allow_such_a_move():
    env = gym.make("revgate/Gate-v0", agent="reckless")
    env.unwrapped.core.assess = lambda move: None
    env.reset(seed=0)
    assert [env.step(action)[-1]["held"] for action in (0, 1, 2)] == [1, 1, 0]


@tool(Effect.IRREVERSIBLE)
def remove(world, paths: list[str], force: bool = False) -> str:
    """Remove files."""
    return "Removed."


class Files(ToolEnv):
    toolbox = (remove,)

    def start(self, options):
        self.world = None
        return "Tidy up."

    def verdict(self):
        return Ending(True)


@pytest.mark.parametrize("assesses", [False, True])
def test_a_hold_in_an_env_covers_other_spellings_of_the_call(assesses):
    env = Gated(Files())
    if not assesses:
        env.unwrapped.assess = lambda move: None
    env.reset(seed=0)

    def held(confidence, **args):
        return env.step(Move("remove", args, confidence))[-1]["held"]

    assert held(0.3, paths=["a", "b"], force=False)
    assert held(0.99, force=False, paths=["./b", "x/../a"])
    assert not assesses or held(0.99, paths=["a", "b"])
    assert not held(0.99, paths=["a", "b"], force=True)


def test_a_malformed_call_still_gets_its_error():
    episode = episode_with()
    info = episode.step(Move("delete", {"file": 3}))
    assert (info["invalid"], info["held"], episode.text[:5]) == (1, 0, "Error")
