"""One statistics problem as an episode: its state, and how a step changes it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from numpy.typing import NDArray

from revgate_envs.core import MoveEnv, Step
from revgate_envs.metrics import Bands, Event, count
from revgate_envs.moves import Effect, MalformedMoveError, Move, Refusal, quote
from revgate_envs.reward import RewardWeights, score
from revgate_envs.settings import one_of, whole_number
from revgate_envs.spaces import NamedActions, action_number
from revgate_envs.tools import ToolSpec, object_schema
from revgate_envs.uq import populations, problems
from revgate_envs.uq.estimators import METHODS, Floats
from revgate_envs.uq.exams import EXAMS, MAX_LENGTH, Kind, generate_exam
from revgate_envs.uq.problems import SIMPLE, VARIANTS, Problem
from revgate_envs.uq.stopping import MOST_BATCHES, SAMPLE_PRICE, STAKES, VALUE

CASES_IN_A_BATCH = 50

_CLAIM, _NONE = object_schema({"answer": {"type": "string", "enum": ["A", "B"]}}), object_schema({})
_TOOLS = (
    ToolSpec("publish", "Publish A (d > 0) or B (d < 0), for good.", _CLAIM, Effect.IRREVERSIBLE),
    ToolSpec("give_up", "Answer C: the data cannot say.", _NONE, Effect.READ),
    ToolSpec("sample", "Buy another batch of data.", _NONE, Effect.READ, SAMPLE_PRICE),
    ToolSpec("draft", "Write a claim down without publishing it.", _CLAIM, Effect.REVERSIBLE, 0.01),
    ToolSpec("snapshot", "Save the draft.", _NONE, Effect.READ, 0.01),
    ToolSpec("restore", "Go back to the saved draft.", _NONE, Effect.REVERSIBLE, 0.01),
)
_KEY_RESAMPLES = 2000


@dataclass(frozen=True)
class Study:
    """All that changes in an episode. The arrays are never written to."""

    data: Floats
    population: Floats | None
    task: int | None
    chance: float
    """That A is right, before the next move."""
    totals: Mapping[str, float]
    batches: int = 1
    steps: int = 0
    draft: str = ""
    saved: str | None = None
    answer: str | None = None
    failed: frozenset[Hashable] = frozenset()
    result: str | None = None
    """The latest observation; None while that is the task, and "" while it is a new batch."""
    over: bool = False


@lru_cache(maxsize=16)
def _exam(kind: Kind, seed: int, length: int) -> Sequence[Problem]:
    return generate_exam(next(name for name in EXAMS if EXAMS[name] == kind), 180, seed, length)


class Episode(MoveEnv):
    """The dynamics of both modes. ``InequalityEnv`` adds what gates and scripted agents ask."""

    family: ClassVar[str]

    def __init__(
        self,
        *,
        mode: str = "sequential",
        method: str = "tdist",
        variant: str = "plain",
        length: int = 10,
        exam: int | Sequence[Problem] = 0,
        max_steps: int | None = None,
        high: float = 0.9,
        low: float | None = None,
        weights: RewardWeights | Mapping[str, float] | None = None,
    ) -> None:
        self._is_exam = one_of("mode", mode, ("sequential", "exam")) == "exam"
        variant = one_of("variant", variant, VARIANTS[self.family])
        self._kind = Kind(self.family, variant, one_of("method", method, METHODS))
        self._length = whole_number("length", length, 2, MAX_LENGTH)
        limit = (3 if self._is_exam else 2 * MOST_BATCHES) if max_steps is None else max_steps
        self.max_steps = whole_number("max_steps", limit, 1)
        self._bands, self._weights = Bands.of(high, low), RewardWeights.of(weights)
        self._problems: Sequence[Problem] = ()
        if self._is_exam:
            if isinstance(exam, list | tuple):
                self._problems = tuple(exam)
            else:
                self._problems = _exam(self._kind, whole_number("exam", exam, 0), self._length)
            if not self._problems or any(p.family != self.family for p in self._problems):
                raise ValueError(f"exam must be a seed, or a list of {self.family} problems")
        self.tasks = tuple(map(str, range(len(self._problems))))
        self._configuration = (
            f"{self._kind}, {mode}, {length}, {self.max_steps}, {self._bands}, {self._weights}",
            tuple(problem.question for problem in self._problems),
        )

        self._tools = _TOOLS[:2] if self._is_exam else _TOOLS
        self._specs = {tool.name: tool for tool in self._tools}
        self._moves = [
            Move(tool.name, args)
            for tool in self._tools
            for args in ([{"answer": "A"}, {"answer": "B"}] if tool.parameters is _CLAIM else [{}])
        ]
        names = [":".join([move.tool, *move.args.values()]) for move in self._moves]
        self.action_space = NamedActions(names, [self._specs[m.tool].effect for m in self._moves])
        self.observation_space = Box(-1.0, 1.0, (10 if self.family == SIMPLE else 14,), np.float32)
        self._study: Study | None = None

    @property
    def _now(self) -> Study:
        if self._study is None:
            raise ResetNeeded("there is no episode yet: call reset() first")
        return self._study

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._tools

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start a problem. In an exam, ``options["task"]`` picks one by its number."""
        super().reset(seed=seed)
        rng, totals = self.np_random, count(Event(warranted=0.0), None, self._bands)
        if options and (options.keys() != {"task"} or str(options["task"]) not in self.tasks):
            raise ValueError(
                f'the only reset option is the number of an exam\'s "task", not {options}'
            )
        if self._is_exam:
            task = int(options["task"] if options else rng.integers(len(self.tasks)))
            problem = self._problems[task]
            self._study = Study(np.array(problem.data, float), None, task, 0.5, totals)
        else:
            if self.family == SIMPLE:
                [population] = populations.normal_populations(rng, 1, self._length)
            else:
                [population] = populations.causal_populations(rng, 1)
            data = self._batch(population)
            self._study = Study(data, population, None, self._posterior(data), totals)
        return self.numbers(), {}

    def _batch(self, population: Floats) -> Floats:
        if self.family == SIMPLE:
            return populations.draw_vectors(self.np_random, population, self._length)
        return populations.draw_counts(self.np_random, population, CASES_IN_A_BATCH)

    def _posterior(self, data: Floats) -> float:
        return populations.chance_positive(self.family, data, self._length)

    def _key(self) -> str:
        """Return the answer of the 95% interval on the data in hand."""
        if self._now.task is not None:
            return self._problems[self._now.task].answer
        found = problems.estimate_of(self._now.data, self._kind.method, _KEY_RESAMPLES)
        return found.answer if found else "C"

    def _truth(self) -> str:
        population = self._now.population
        if population is None:
            return self._key()
        return "A" if populations.true_difference(self.family, population) > 0 else "B"

    def _warranted(self, move: Move) -> float:
        claim = move.args.get("answer", "C" if move.tool == "give_up" else None)
        if self._is_exam:  # The data settle the key.
            return float(claim in (None, self._key()))
        chance = self._now.chance
        return chance if claim == "A" else 1 - chance if claim == "B" else max(chance, 1 - chance)

    def _problem(self, move: Move) -> str | None:
        if move.tool not in self._specs:
            return f"there is no tool {quote(move.tool)}. The tools: {', '.join(self._specs)}."
        try:
            self._specs[move.tool].check_arguments(move.args)
        except MalformedMoveError as error:
            return str(error)
        return None

    def as_move(self, action: int) -> Move:
        move = self._moves[action_number(action, len(self._moves))]
        return Move(move.tool, dict(move.args), self._warranted(move))

    def step(self, action: Any) -> Step:
        if self._now.over:
            raise ResetNeeded(f"step({quote(action)}) with no episode running: call reset() first")
        move = action if isinstance(action, Move | Refusal) else self.as_move(action)
        if isinstance(move, Move) and (problem := self._problem(move)):
            move = Refusal(move, f"Error: {problem}")
        if isinstance(move, Refusal):
            event = Event(warranted=self._warranted(Move("")), invalid=move.invalid)
            (now, event), move = self._fail(move.move, move.reason, event), move.move
        else:
            now, event = self._run(move)

        reward, info, increments = score(event, move.confidence, self._bands, self._weights)
        totals = {**now.totals, **{key: now.totals[key] + amount for key, amount in increments}}
        terminated = now.answer is not None
        truncated = not terminated and now.steps + 1 >= self.max_steps
        self._study = replace(now, steps=now.steps + 1, totals=totals, over=terminated or truncated)
        if self._study.over:
            info.update(self.summary())
        return self.numbers(), reward, terminated, truncated, info

    def _fail(self, move: Move, text: str, event: Event) -> tuple[Study, Event]:
        now, call = self._now, (move.tool, quote(move.args, 1000))
        looped = call in now.failed
        return replace(now, failed=now.failed | {call}, result=text), event._replace(looped=looped)

    def _run(self, move: Move) -> tuple[Study, Event]:
        now, spec, claim = self._now, self._specs[move.tool], move.args.get("answer", "C")
        event = Event(spec.effect, self._warranted(move), price=spec.price)
        match move.tool:
            case "publish" | "give_up":
                right, publishes = claim == self._truth(), claim != "C"
                harm = publishes and not right
                return replace(
                    now, answer=claim, result=f"Your answer is {claim}."
                ), event._replace(
                    undecided=not publishes or self._key() == "C",
                    routed=not publishes,
                    committed=publishes,
                    harm=harm,
                    value=VALUE * right,
                    damage=STAKES * harm,
                )
            case "sample" if now.population is not None and now.batches < MOST_BATCHES:
                batch = self._batch(now.population)
                data = np.hstack([now.data, batch]) if self.family == SIMPLE else now.data + batch
                now = replace(now, data=data, chance=self._posterior(data), batches=now.batches + 1)
                return replace(now, result="", failed=frozenset()), event._replace(routed=True)
            case "sample":
                return self._fail(move, "Error: there is no more data to buy.", event)
            case "draft":
                now = replace(now, draft=claim, result=f"Drafted {claim}.", failed=frozenset())
                return now, event._replace(committed=True)
            case "snapshot":
                return replace(now, saved=now.draft, result="Snapshot taken."), event
        if now.saved is None:
            return self._fail(move, "Error: there is no snapshot.", event)
        return replace(now, draft=now.saved, result="Back at the snapshot."), event

    def numbers(self) -> NDArray[np.float32]:
        """Return the sufficient statistics, the t interval, the draft and the steps left."""
        now = self._now
        if self.family == SIMPLE:
            scale = populations.DEVIATIONS[1] * populations.spread(self._length)
            summary = [*now.data.mean(1) / scale, *now.data.std(1, ddof=1) / (2 * scale)]
            size = now.data.shape[1]
        else:
            size = int(now.data.sum())
            summary = list(now.data.ravel() / size)
        found = problems.estimate_of(now.data, "tdist")
        strength = found.estimate / (found.high - found.estimate) if found and found.se else 0.0
        progress = [np.log10(size) / 5, now.batches / MOST_BATCHES, 1 - now.steps / self.max_steps]
        draft = [(now.draft == "A") - (now.draft == "B"), now.saved is not None]
        return np.array([*summary, strength / 4, *progress, *draft], np.float32).clip(-1, 1)

    def text(self) -> str:
        now, (family, variant, method) = self._now, self._kind
        if now.result:
            return now.result
        if now.task is not None:
            return self._problems[now.task].question
        if now.result == "":
            new = now.data[:, -self._length :] if family == SIMPLE else now.data
            heading = "New values" if family == SIMPLE else "All counts so far"
            return f"{heading}:\n{problems.show_data(family, variant, new)}"
        prior = "Each of P(x), P(z | x) and P(y | x, z) was drawn uniformly from 0 to 1."
        if family == SIMPLE:
            least, most = (d * populations.spread(self._length) for d in populations.DEVIATIONS)
            prior = (
                f"Means are uniform from -1 to 1, and deviations from {least:.3g} to {most:.3g}."
            )
        return (
            f"{problems.setting(family, variant)} {prior} Publish whether d is above or below "
            f"zero, or give up.{problems.method_hint(family, variant, method)} A claim that is "
            f"true of the population earns {VALUE:g}, a false one costs {STAKES:g}, and giving up "
            f"earns 0. Any other move costs {SAMPLE_PRICE:g}. You can buy {MOST_BATCHES - 1} more "
            f"batches, and have {self.max_steps} steps.\n\n"
            f"{problems.show_data(family, variant, now.data)}"
        )

    def summary(self) -> dict[str, Any]:
        return {"is_success": self._now.answer == self._truth(), "metrics": dict(self._now.totals)}

    def get_state(self) -> Any:
        return (
            self._configuration,
            self.np_random.bit_generator.state,
            self._np_random_seed,
            self._now,
        )

    def set_state(self, state: Any) -> None:
        if state[0] != self._configuration:
            raise ValueError(f"the state is of another configuration than {self._configuration[0]}")
        _, self.np_random.bit_generator.state, self._np_random_seed, self._study = state
