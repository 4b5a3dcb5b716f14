"""``sweep`` on live episodes: find the checks that pay, and then the best thresholds.

Every threshold is a value that the signal took, so only the order of the values matters. The Brier
term is left out of each choice, since it depends on more than that order.
"""

from __future__ import annotations

from bisect import bisect_left
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np

from revgate_baselines.analysis.intervals import Floats
from revgate_baselines.learning.log import Fit, Flags, Indices, gate_of, levels_of
from revgate_baselines.learning.rollouts import Pilot, Rollouts, Turn

_FEWEST_IN_A_ROUND = 40
_FEWEST_TO_TELL_CHECKS_APART = 200
_FIGURES = ("return", "harm", "held", "asked_human")


def sweep_live(
    rollouts: Rollouts,
    episodes: int,
    *,
    signal: str | None = None,
    by_stakes: bool = False,
    seed: int = 0,
) -> Fit:
    """Return the gate with the best return.

    A pilot of an eighth of the episodes picks the signal and the thresholds to try. All pairs of
    them play a first round, which gives the curve. The best tenth go on, and then the best 3%.
    """
    pilot = rollouts.pilot(max(10, episodes // 8), signal, seed, purpose="fit")
    levels = levels_of(pilot.stakes) if by_stakes else None
    skipped = checks_to_skip(rollouts, pilot, levels, episodes, seed)

    # The strictest come first, and so win a tie.
    highs, lows = np.array(list(combinations_with_replacement(pilot.thresholds[::-1], 2))).T.copy()
    race = _Race(rollouts, pilot.signal, skipped, levels, highs, lows)
    for numbers, share in zip(_rounds(episodes), (1, 0.1, 0.03), strict=True):
        race.keep(share)
        race.play(seed, numbers)
    settings = rollouts.settings("sweep", pilot.signal, episodes=episodes, seed=seed)
    return Fit(gate_of(levels, race.winners(), skip_checks=skipped, **settings), race.curve())


def _rounds(episodes: int) -> list[range]:
    """Return the numbers of the episodes in each of three rounds."""
    ends = max(_FEWEST_IN_A_ROUND, episodes // 8), max(2 * _FEWEST_IN_A_ROUND, episodes // 3)
    return [range(episodes)[start:stop] for start, stop in pairwise([0, *ends, episodes])]


def checks_to_skip(
    rollouts: Rollouts, pilot: Pilot, levels: Floats | None, episodes: int, seed: int
) -> tuple[str, ...]:
    """Return the checks to leave out: none, one, all but one, or all.

    Each choice is judged by its best among a few thresholds, and half drop out after each round.
    With few episodes, as on a model, the only choices are to run every check or to ask at once.
    """
    if not pilot.checks:
        return ()
    sizes, rounds = sorted({0, 1, len(pilot.checks) - 1, len(pilot.checks)}), _rounds(episodes)
    if episodes < _FEWEST_TO_TELL_CHECKS_APART:
        sizes, rounds = [0, len(pilot.checks)], rounds[:1]
    choices = [skipped for size in sizes for skipped in combinations(pilot.checks, size)]
    highs = pilot.thresholds[:: -1 - len(pilot.thresholds) // 16]
    races = [_Race(rollouts, pilot.signal, skipped, levels, highs, highs) for skipped in choices]
    for numbers in rounds:
        rollouts.planned += len(races) * len(numbers)
        for race in races:
            race.play(seed, numbers)
        races = sorted(races, key=lambda race: -race.best_return())[: (len(races) + 1) // 2]
    return races[0].skipped


class _Race:
    """Plays pairs of thresholds on the same episodes, and can drop the worst pairs as it goes."""

    def __init__(
        self,
        rollouts: Rollouts,
        signal: str,
        skipped: tuple[str, ...],
        levels: Floats | None,
        highs: Floats,
        lows: Floats,
    ) -> None:
        self._rollouts, self._signal, self._highs, self._lows = rollouts, signal, highs, lows
        self.skipped = skipped
        self._tops = np.array([]) if levels is None else levels[:-1]
        self._running = np.arange(len(highs))
        self._earned = np.zeros((len(self._tops) + 1, len(highs)))
        """The summed reward of each pair, at each level of stakes."""
        self._totals = np.zeros((len(_FIGURES), len(highs)))
        self._episodes = 0

    def play(self, seed: int, numbers: range) -> None:
        """Play some more episodes behind each pair that is still running."""
        running = self._running
        pairs = self._highs[running], self._lows[running]
        everyone = len(running) == len(self._highs)
        self._episodes += everyone * len(numbers)

        def ways_of(own: int) -> list[tuple[Flags, list[Turn]]]:
            return list(self._rollouts.behind_each(self._signal, own, *pairs, self.skipped))

        for ways in self._rollouts.each("fit", seed, numbers, ways_of):
            for gates, turns in ways:
                earned = self._by_level(turns)
                self._earned[:, running[gates]] += earned[:, None]
                if everyone:
                    counts = turns[-1].info["metrics"]
                    brier = sum(turn.info["reward_terms"]["brier"] for turn in turns)
                    outcomes = counts["harm"] > 0, counts["held"], counts["asked_human"]
                    self._totals[:, gates] += np.array([earned.sum() + brier, *outcomes])[:, None]

    def _by_level(self, turns: list[Turn]) -> Floats:
        """Return an episode's reward at each level of stakes."""
        earned = np.zeros(len(self._earned))
        for turn in turns:
            stakes = turn.question.known.stakes if turn.question else None
            earned[-1 if stakes is None else bisect_left(self._tops, stakes)] += turn.steadied()
        return earned

    def _ranking(self) -> Indices:
        """Return the pairs that are still running, best first, with a row for each level."""
        order = np.argsort(-self._earned[:, self._running].round(9), axis=1, kind="stable")
        return self._running[order]

    def keep(self, share: float) -> None:
        """Keep only the best pairs at each level of stakes: this share of all, and at least 20."""
        self._running = np.unique(self._ranking()[:, : max(20, int(share * len(self._highs)))])

    def best_return(self) -> float:
        """Return the summed reward of taking the best pair at each level."""
        return float(self._earned[:, self._running].max(axis=1).sum().round(9))

    def winners(self) -> list[tuple[float, float]]:
        """Return the best high and low threshold for each level of stakes."""
        return [(float(self._highs[n]), float(self._lows[n])) for n in self._ranking()[:, 0]]

    def curve(self) -> dict[str, Floats]:
        """Return each pair's means over the episodes that were played before any was dropped."""
        means = dict(zip(_FIGURES, self._totals / self._episodes, strict=True))
        return {"high": self._highs, "low": self._lows} | means
