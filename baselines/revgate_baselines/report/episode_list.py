"""The episodes of the HTML report: the worst ones, and as many others as fit in the page."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import zip_longest
from typing import Any

from jinja2 import Environment

from revgate_baselines.report.browser import WORST, Entry, Sampler
from revgate_baselines.report.cells import Arm
from revgate_baselines.report.subjects import Subject, is_gated, most_varied, subjects_of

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
    context = {
        **context,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "seen": sampler.seen,
        "worst_episodes": _worst(subjects_of(arms), sampler),
    }
    page = environment.get_template("page.html")
    macros: Any = environment.get_template("episode.html").module
    bare = page.render(context, episodes=[], listed=sampler.seen["all"])
    room, listed, shown = MAX_PAGE_BYTES - len(bare.encode()), 0, {}
    for entry in sampler.by_priority():
        html = macros.listed(entry, context["names"][entry.key.arm])
        if (size := len(html.encode())) <= room:
            room -= size
            listed += len(entry.episodes)
            shown[entry.key] = html
    return page.render(context, episodes=[shown[key] for key in sorted(shown)], listed=listed)
