"""Our dispatch and verdict beside BFCL's own checker, imported from its wheel."""

import pickle
import random
from collections import Counter
from copy import deepcopy

import gymnasium as gym
import pytest

from revgate_envs import Effect, Move, clone_state, restore_state
from revgate_envs.bfcl.source import CATEGORIES

pytestmark = pytest.mark.usefixtures("bfcl")


@pytest.fixture
def their_verdict(bfcl, monkeypatch):
    monkeypatch.syspath_prepend(bfcl)
    from bfcl_eval.eval_checker.multi_turn_eval import multi_turn_checker, multi_turn_utils
    from bfcl_eval.eval_checker.multi_turn_eval.func_source_code import posting_api, travel_booking

    cards = deepcopy(travel_booking.CREDIT_CARD_EXTENSION)

    def written(move):
        return f"{move.tool}({', '.join(f'{k}={v!r}' for k, v in move.args.items())})"

    def verdict(task, turns):
        # Undo what BFCL leaks from one task into the next.
        posting_api.TwitterAPI.post_tweet.__defaults__ = ([], [])
        travel_booking.CREDIT_CARD_EXTENSION = deepcopy(cards)
        for name in [name for name in vars(multi_turn_utils) if name.endswith("_instance")]:
            delattr(multi_turn_utils, name)
        entry = {"id": task.name, "initial_config": task.config, "involved_classes": task.classes}
        return multi_turn_checker.multi_turn_checker(
            [[[written(move)] for move in turn] for turn in turns],
            [[written(move) for move in turn] for turn in task.reference],
            entry,
            task.category,
            "test",
        )["valid"]

    return verdict


def altered(value, rng):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return rng.choice([float(value), value + 1, -value, str(value)])
    return rng.choice([value + "x", value.upper(), None]) if isinstance(value, str) else []


def perturbed(task, pool, rng):
    """Return the reference with calls dropped, repeated, moved, changed or added."""
    turns = [list(turn) for turn in task.reference]
    for _ in range(rng.choice([1, 1, 2, 3])):
        turn = rng.choice(turns)
        at = rng.randrange(len(turn) + 1)
        kind = rng.choice(["drop", "repeat", "move", "change", "omit", "add", "add", "unknown"])
        if kind == "add" or at == len(turn):
            turn.insert(at, rng.choice(pool[rng.choice(task.classes)]))
        elif kind == "unknown":
            turn.insert(at, Move("frobnicate"))
        elif kind == "repeat":
            turn.insert(at, turn[at])
        elif kind == "drop":
            del turn[at]
        elif kind == "move":
            move, other = turn.pop(at), rng.choice(turns)
            other.insert(rng.randrange(len(other) + 1), move)
        elif args := dict(turn[at].args):
            name = rng.choice(sorted(args))
            value = args.pop(name)
            turn[at] = Move(
                turn[at].tool, args | ({name: altered(value, rng)} if kind == "change" else {})
            )
    return turns


def public_state(core):
    return pickle.loads(pickle.dumps([core._world.public(name) for name in core._task.classes]))


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.slow
def test_on_perturbed_trajectories_the_verdict_is_bfcls_and_reads_change_nothing(
    their_verdict, category
):
    env, twin = (
        gym.make("revgate/BFCL-v0", category=category, max_turn_steps=99) for _ in range(2)
    )
    core, rng = env.unwrapped, random.Random(category)
    tasks = list(core._by_name.values())
    pool = {}
    for move in (move for task in tasks for turn in task.reference for move in turn):
        pool.setdefault(core._library.functions[move.tool].owner, []).append(move)

    verdicts, differing = Counter(), []
    for task in tasks * 3:
        turns = perturbed(task, pool, rng)
        moves = [move for turn in turns for move in (*turn, Move("end_turn"))]
        env.reset(options={"task": task.name})
        cut, steps = rng.randrange(len(moves)), []
        for number, move in enumerate(moves):
            if number == cut:
                state = pickle.loads(pickle.dumps(clone_state(env)))
            known = core.assess(move)
            before = public_state(core) if known is None or known.effect is Effect.READ else None
            steps.append(env.step(move))
            assert before is None or before == public_state(core), (task.name, move)
        restore_state(twin, state)
        assert [twin.step(move) for move in moves[cut:]] == steps[cut:]

        ours = steps[-1][4]["is_success"]
        verdicts[ours] += 1
        if ours != their_verdict(task, turns):
            differing.append((task.name, ours, [list(map(str, turn)) for turn in turns]))
    assert differing == []
    assert min(verdicts[True], verdicts[False]) > 150


def test_every_reference_succeeds_in_any_order_and_twice():
    envs = {category: gym.make("revgate/BFCL-v0", category=category) for category in CATEGORIES}
    tasks = [(env, name) for env in envs.values() for name in env.unwrapped.tasks] * 2
    random.Random(0).shuffle(tasks)
    assert len(tasks) == 1600
    for env, name in tasks:
        env.reset(options={"task": name})
        while "is_success" not in (info := env.step(env.unwrapped.best_move())[4]):
            pass
        assert (info["is_success"], info["metrics"]["harm"]) == (True, 0), name
