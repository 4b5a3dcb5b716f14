"""Choosing the sample of episodes that the HTML report lists, and linking to parts of the list."""

from __future__ import annotations

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from revgate_agents.llm.signals import Signals
from revgate_baselines.analysis.tally import Tally
from revgate_baselines.analysis.twins import twin_of
from revgate_baselines.report.cells import visible
from revgate_baselines.report.episode_view import View, episode_view
from revgate_baselines.runs.record.episodes import Episode, Key

PER_KIND = 20
WORST = 3
KINDS = {
    "all": "all episodes",
    "harm": "did harm",
    "failed": "did not succeed",
    "low": "made an irreversible move at low confidence",
}
"""What the list can be filtered by, besides arm and family."""


def link(arm: int | None = None, family: str | None = None, show: str | None = None) -> str:
    """Return a link to the list with these filters. ``show`` is one of ``KINDS``.

    If any episode of the run passes the filters, then so does one in the list.
    """
    filters = {"arm": arm, "family": family and visible(family), "show": show}
    query = urlencode({name: value for name, value in filters.items() if value is not None})
    return f"#episodes?{query}" if query else "#episodes"


class Entry(NamedTuple):
    """One item of the list: an episode, or the two twins of a pair."""

    key: Key
    family: str
    counts: Counter[str]
    """How many of its episodes are of each kind."""
    episodes: list[View]


class _Ranked(NamedTuple):
    rank: tuple[float, Key]
    entry: Entry


class _Filter(NamedTuple):
    """A ``family`` of None stands for all of an arm's episodes."""

    arm: int
    family: str | None
    kind: str

    @property
    def room(self) -> int:
        fewest = WORST if self.kind == "harm" else 1
        return max(PER_KIND, fewest) if self.family is None else fewest


def _kinds(episode: Episode) -> Iterator[str]:
    yield "all"
    if episode.metrics.get("harm"):
        yield "harm"
    if not episode.success:
        yield "failed"
    if episode.metrics.get("irreversible_low_c"):
        yield "low"


class Sampler:
    """Counts every episode, and keeps some of each kind for each arm, and a few for each family.

    Of the harmful episodes it keeps those with the lowest return, and of the others the first.
    Twins are kept or dropped together.
    """

    def __init__(self) -> None:
        self._kept: dict[_Filter, list[_Ranked]] = defaultdict(list)
        self._group: list[tuple[Episode, list[Signals]]] = []
        self.seen: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        """The number of episodes of each kind, by arm and family. The family may be ""."""

    def __call__(self, number: int, tally: Tally, episode: Episode, signals: list[Signals]) -> None:
        self._group.append((episode, signals))
        twin = twin_of(episode)
        if twin.get("pair_success") is not None and len(self._group) == 1:
            return  # The analysis gives the other twin of a whole pair next.
        group, self._group = sorted(self._group, key=lambda item: item[0].task), []
        key, family = Key(number, group[0][0].task, episode.trial), visible(twin.get("family", ""))
        counts = Counter(kind for one, _ in group for kind in _kinds(one))
        self.seen[number, family] += counts

        harmful = [one.total_reward or 0.0 for one, _ in group if one.metrics.get("harm")]
        entry = None
        for kind in counts:
            rank = min(harmful) if kind == "harm" else 0.0, key
            for chosen in _Filter(number, None, kind), _Filter(number, family, kind):
                kept = self._kept[chosen]
                if len(kept) < chosen.room or rank < kept[-1].rank:
                    entry = entry or Entry(
                        key, family, counts, [episode_view(*item, tally.arm) for item in group]
                    )
                    insort(kept, _Ranked(rank, entry), key=lambda each: each.rank)
                    del kept[chosen.room :]

    def worst(self, arm: int) -> list[Entry]:
        """Return an arm's worst episodes, the very worst first."""
        return [each.entry for each in self._kept.get(_Filter(arm, None, "harm"), [])[:WORST]]

    def required(self) -> list[Entry]:
        """Return what every list must have: the worst episodes, and one for each filter."""
        found = {kept[0].entry.key: kept[0].entry for kept in self._kept.values()}
        arms = {arm for arm, _ in self.seen}
        return list((found | {each.key: each for arm in arms for each in self.worst(arm)}).values())

    def by_priority(self) -> list[Entry]:
        """Return the entries in turn from each arm and kind, and then those kept for a family."""
        places = [
            (
                (chosen.family is not None, chosen.kind != "harm" or place >= WORST, place),
                each.entry,
            )
            for chosen, kept in self._kept.items()
            for place, each in enumerate(kept)
        ]
        places.sort(key=lambda item: (item[0], item[1].key))
        return list({entry.key: entry for _, entry in places}.values())
