"""The episodes of the HTML report: the worst ones, and as many others as fit in the page."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import zip_longest
from typing import Any

from jinja2 import Environment

from revgate_baselines.report.browser import KINDS, WORST, Entry, Sampler, link
from revgate_baselines.report.cells import Arm
from revgate_baselines.report.subjects import Subject, is_gated, most_varied, subjects_of
from revgate_baselines.runs.record.episodes import Key

MAX_PAGE_BYTES = 9_000_000


def _worst(subjects: Sequence[Subject], sampler: Sampler) -> list[Entry]:
    """Return the worst episode of several subjects, or several of one. Ungated arms come first."""
    queues = {
        subject.number: [
            entry
            for place, _ in sorted(subject.arms.items(), key=lambda item: is_gated(item[1]))
            for entry in sampler.worst(place)
        ]
        for subject in subjects
    }
    if not (harmful := [subject for subject in subjects if queues[subject.number]]):
        return []
    rounds = zip_longest(*(queues[subject.number] for subject in most_varied(harmful, WORST)))
    return [entry for entries in rounds for entry in entries if entry][:WORST]


def render_with_episodes(
    environment: Environment, context: Mapping[str, Any], arms: Sequence[Arm], sampler: Sampler
) -> str:
    """Render the report. ``context`` has all but the episodes, and the arms' ``names``."""
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    seen = sum(sampler.seen.values(), Counter[str]())
    context = {
        **context,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "seen": seen,
        "counts": [
            {"arm": arm, "family": family, **counts}
            for (arm, family), counts in sorted(sampler.seen.items())
        ],
        "families": sorted({family for _, family in sampler.seen if family}),
        "kinds": KINDS,
        "episodes_link": link,
        "worst_episodes": _worst(subjects_of(arms), sampler),
    }
    page = environment.get_template("page.html")
    # The page is at its longest when it says that the list is a sample.
    bare = page.render(context, episodes=[], listed=seen["all"] - 1)
    items = _items(environment, context["names"], sampler, MAX_PAGE_BYTES - len(bare.encode()))
    listed = sum(len(entry.episodes) for entry in sampler.by_priority() if entry.key in items)
    return page.render(context, episodes=[items[key] for key in sorted(items)], listed=listed)


def _items(
    environment: Environment, names: Sequence[str], sampler: Sampler, room: int
) -> dict[Key, str]:
    """Render as many entries as fit in ``room`` bytes. A required one is shortened, never lost."""
    macros: Any = environment.get_template("episode.html").module
    items = {
        entry.key: macros.listed(entry, names[entry.key.arm], brief=True)
        for entry in sampler.required()
    }
    room -= sum(len(html.encode()) for html in items.values())
    for entry in sampler.by_priority():
        html = macros.listed(entry, names[entry.key.arm])
        if (growth := len(html.encode()) - len(items.get(entry.key, "").encode())) <= max(room, 0):
            items[entry.key] = html
            room -= growth
    return items
