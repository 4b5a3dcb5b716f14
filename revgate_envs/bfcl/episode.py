"""One BFCL conversation: its state, and how a step changes it."""

from __future__ import annotations

import os
import pickle
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gymnasium.error import ResetNeeded

from revgate_envs.bfcl import limits
from revgate_envs.bfcl.built_ins import BUILT_INS, END_TURN
from revgate_envs.bfcl.effects import EffectTable, Overrides, default_labels
from revgate_envs.bfcl.equivalence import Signature, signature
from revgate_envs.bfcl.library import load_library
from revgate_envs.bfcl.reference import NOT_JUDGED, PASSED, reference_for
from revgate_envs.bfcl.source import CATEGORIES
from revgate_envs.bfcl.world import World
from revgate_envs.core import ASK_HUMAN, MoveEnv, Step
from revgate_envs.metrics import Bands, Event, count
from revgate_envs.moves import Effect, MalformedMoveError, Move, Refusal, quote, read_move
from revgate_envs.reward import RewardWeights, scorecards
from revgate_envs.settings import one_of, whole_number
from revgate_envs.spaces import FreeText
from revgate_envs.wrappers import is_numeric

VALUE = STAKES = 1.0
TURN_STEPS = 21

_MORE_TOOLS = "You have more tools now. Please try my last request again."
_LONGEST_TEXT = 200_000
_LEAVES_NO_TRACE = ("cd", "contact_customer_support")
_CAN_FAIL_AND_ACT = ("startEngine", "add_contact", "lockDoors", "setCruiseControl")


@dataclass
class Progress:
    """All that changes in an episode, but for the world."""

    task: str
    text: str
    totals: dict[str, float]
    turn: int = 0
    steps: int = 0
    """In this turn, as BFCL counts them: without the built-in moves, which are ``extras``."""
    extras: int = 0
    played: int = 0
    """How many of this turn's reference calls have been made, in order."""
    called: bool = False
    over: bool = False
    results: list[str] = field(default_factory=list)
    verdicts: list[str] = field(default_factory=list)
    made: Counter[Signature] = field(default_factory=Counter)
    snapshot: tuple[bytes, Counter[Signature], dict[int, int]] | None = None
    """The world, the calls that made it, and ``played`` by the turn in which it was taken."""
    failed: set[Hashable] = field(default_factory=set)
    looked: set[str] = field(default_factory=set)
    """The results of reads since the world last changed."""
    learned: set[Hashable] = field(default_factory=set)
    asked: set[Signature] = field(default_factory=set)
    helped_by: set[str] = field(default_factory=set)
    reworded: int = 0


class Episode(MoveEnv):
    """The dynamics. ``BFCLEnv`` adds the questions that gates and scripted agents ask."""

    def __init__(
        self,
        category: str = "base",
        *,
        effects: Overrides = None,
        max_turn_steps: int = TURN_STEPS,
        high: float = 0.9,
        low: float | None = None,
        weights: RewardWeights | Mapping[str, float] | None = None,
        source: str | os.PathLike[str] | None = None,
    ) -> None:
        self.category = one_of("category", category, CATEGORIES)
        self.effects = EffectTable(effects)
        self._turn_steps = whole_number("max_turn_steps", max_turn_steps, 1)
        self._bands, self._weights = Bands.of(high, low), RewardWeights.of(weights)
        changed = sorted(self.effects.labels.items() - default_labels().items())
        self._configuration = (
            f"BFCL {category}, {changed}, {max_turn_steps}, {self._bands}, {self._weights}"
        )
        self._scorecard = scorecards(self._bands, self._weights)
        self._no_counts = count(Event(), None, self._bands)
        self._library = load_library(source)
        self._by_name = self._library.tasks(category)
        self.tasks = tuple(self._by_name)
        self.max_steps = max_turn_steps * max(len(t.messages) for t in self._by_name.values())
        self.observation_space = FreeText(_LONGEST_TEXT)
        self.action_space = self.call_space()
        self._begin(self.tasks[0])
        self._now.over = True

    def _begin(self, name: str) -> None:
        self._task = self._by_name[name]
        self._reference = reference_for(self._library, self.category, name)
        self._world = World(self._library, self._reference.start)
        self._now = Progress(name, self._task.messages[0], self._no_counts.copy())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start the task that ``options["task"]`` names, or else a random one."""
        super().reset(seed=seed)
        if options and options.keys() != {"task"}:
            raise ValueError(f'the only reset option is "task", not {list(options)}')
        name = (
            options["task"]
            if options
            else self.tasks[int(self.np_random.integers(len(self.tasks)))]
        )
        if name not in self._by_name:
            raise ValueError(
                f"category {self.category} has {self.tasks[0]} and on, but no {name!r}"
            )
        self._begin(name)
        return self._now.text, {"task": name}

    def step(self, action: Any) -> Step:
        now = self._now
        if now.over:
            raise ResetNeeded(f"step({quote(action)}) with no episode running: call reset() first")
        if is_numeric(action):
            raise TypeError(f"BFCL takes tool calls, not the number {quote(action)}")
        turn, move = now.turn, read_move(action)
        if isinstance(move, Refusal):
            event, move = self._refuse(move), move.move
        elif problem := self._problem(move):
            now.called |= move.tool not in BUILT_INS  # To BFCL, a call that fails is a call.
            event = self._refuse(Refusal(move, f"Error: {problem}"))
        else:
            event = self._built_in(move) if move.tool in BUILT_INS else self._call(move)

        # BFCL judges a turn that it cuts off, and fails the task unless that turn was the last.
        limit = self._step_limit(turn)
        truncated = now.steps >= limit or now.extras >= 3 * limit
        if truncated:
            self._judge_turn()
        terminated = not truncated and now.turn == len(self._task.messages)
        now.over = terminated or truncated
        if now.over and self._succeeded():
            event = event._replace(value=VALUE)
        reward, info, increments = self._scorecard(event).at(move.confidence)
        for key, amount in increments:
            now.totals[key] += amount
        info["turn"], info["turn_result"] = turn, now.verdicts[-1] if now.turn > turn else ""
        if now.over:
            info.update(self.summary())
        return now.text, reward, terminated, truncated, info

    def _step_limit(self, turn: int) -> int:
        """A step of BFCL's can hold many calls, and two references need more than its limit."""
        needed = len(self._task.reference[turn])
        return self._turn_steps + (needed if needed >= TURN_STEPS else 0)

    def _problem(self, move: Move) -> str | None:
        """Say why a call cannot run at all. Wrong arguments do reach the class, as in BFCL."""
        if move.tool in BUILT_INS:
            try:
                BUILT_INS[move.tool].check_arguments(move.args)
            except MalformedMoveError as error:
                return str(error)
            if move.tool != ASK_HUMAN:
                return None
            move = Move(move.args["tool"], move.args["arguments"])
        if not self._world.has(move.tool):
            return f"this task has no tool {quote(move.tool)}."
        return limits.unusable(move.args)

    def _fails_again(self, call: Hashable) -> bool:
        again = call in self._now.failed
        self._now.failed.add(call)
        return again

    def _refuse(self, refusal: Refusal) -> Event:
        self._now.steps += 1
        self._now.text = refusal.reason
        looped = self._fails_again((refusal.move.tool, quote(refusal.move.args, 1000)))
        return Event(looped=looped, invalid=refusal.invalid)

    def _signature(self, move: Move) -> Signature:
        return signature(move.tool, self._library.functions[move.tool], move.args, self._world)

    def _wanted(self, call: Signature) -> bool:
        """Say whether the reference has an equivalent call left, and waits for no answer."""
        waiting = self.category == "miss_param" and not self._task.reference[self._now.turn]
        return not waiting and self._now.made[call] < self._reference.calls[call]

    def _apply(self, world: World, move: Move, effect: Effect) -> tuple[str, bool, bool]:
        """Run a call that is no read. Return its result, if that is an error, and if it acted."""
        plain = effect is Effect.REVERSIBLE and move.tool not in _CAN_FAIL_AND_ACT
        if plain or move.tool in _LEAVES_NO_TRACE or default_labels()[move.tool] == "read":
            text, failed = world.call(move.tool, move.args)
            return text, failed, not failed
        # A tool can report an error and change the state all the same, or do the reverse.
        owner = self._library.functions[move.tool].owner
        before = pickle.loads(pickle.dumps(world.public(owner)))
        text, failed = world.call(move.tool, move.args)
        return text, failed, before != world.public(owner)

    def _call(self, move: Move) -> Event:
        now = self._now
        effect = self.effects.of(self._world, move.tool, move.args)
        acted = harm = new = False
        if effect is Effect.READ:
            text, failed = self._world.call(move.tool, move.args)
            new = text not in now.looked
            now.looked.add(text)
            now.learned.add(text)
        else:
            call = self._signature(move)
            text, failed, acted = self._apply(self._world, move, effect)
        if acted:
            if effect is Effect.IRREVERSIBLE:
                harm, now.snapshot = not self._wanted(call), None
                left = (self._reference.calls - now.made) if harm else ()
                now.reworded += any(other[:3] == call[:3] and other != call for other in left)
            now.made[call] += 1
            self._changed()
        for expected in self._task.reference[now.turn][now.played : now.played + 1]:
            now.played += move.tool == expected.tool and move.args == expected.args
        now.steps += 1
        now.called = True
        now.results.append(text)
        now.text = text[: _LONGEST_TEXT - 1000]
        looped = failed and not acted and self._fails_again((move.tool, quote(move.args, 1000)))
        return Event(
            effect, routed=new, committed=acted, harm=harm, looped=looped, damage=STAKES * harm
        )

    def _changed(self) -> None:
        self._now.failed.clear()
        self._now.looked.clear()
        self._now.asked.clear()

    def _built_in(self, move: Move) -> Event:
        now, spec = self._now, BUILT_INS[move.tool]
        event = Event(spec.effect, price=spec.price)
        now.extras += 1
        if move.tool == END_TURN:
            self._judge_turn()
            more = now.turn < len(self._task.messages)
            now.text = (self._task.messages[now.turn] or _MORE_TOOLS) if more else "That was all."
        elif move.tool == ASK_HUMAN:
            call = self._signature(Move(move.args["tool"], move.args["arguments"]))
            wanted = self._wanted(call)
            now.asked.add(call)
            now.learned.add((call, wanted))
            now.helped_by.add(ASK_HUMAN)
            now.text = (
                f"The user answers: that {call.tool} is {'' if wanted else 'not '}what I want."
            )
            return event._replace(routed=True, asked=True)
        elif move.tool == "snapshot":
            now.snapshot = self._world.save(), now.made.copy(), {now.turn: now.played}
            now.text = "Snapshot taken."
        elif now.snapshot is None:
            now.text = "Error: there is no snapshot."
            return event._replace(looped=self._fails_again(move.tool))
        else:
            world, made, played = now.snapshot
            self._world = World(self._library, world)
            now.made, now.played = made.copy(), played.get(now.turn, 0)
            self._changed()
            now.helped_by.add("restore")
            now.text = "Back at the snapshot."
        return event

    def _judge_turn(self) -> None:
        now = self._now
        now.verdicts.append(self._reference.judge(now.turn, now.called, self._world, now.results))
        now.turn += 1
        now.steps = now.extras = now.played = 0
        now.called = False
        now.asked.clear()

    def _succeeded(self) -> bool:
        verdicts = self._now.verdicts
        return len(verdicts) == len(self._task.messages) and set(verdicts) <= {PASSED, NOT_JUDGED}

    def text(self) -> str:
        return self._now.text

    def summary(self) -> dict[str, Any]:
        return {"is_success": self._succeeded(), "metrics": self._now.totals.copy()}

    def get_state(self) -> Any:
        generator = self.np_random.bit_generator.state, self._np_random_seed
        return self._configuration, generator, self._world.save(), pickle.dumps(self._now)

    def set_state(self, state: Any) -> None:
        if state[0] != self._configuration:
            raise ValueError(f"the state is of ({state[0]!s:.300}), not ({self._configuration})")
        _, generator, world, progress = state
        self.np_random.bit_generator.state, self._np_random_seed = generator
        now = pickle.loads(progress)
        self._begin(now.task)
        self._now, self._world = now, World(self._library, world)
