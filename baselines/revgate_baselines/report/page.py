"""The HTML report: one file, with nothing to fetch."""

from __future__ import annotations

import base64
import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from revgate_baselines.report import figures, tables
from revgate_baselines.report.browser import Sampler
from revgate_effects.files.stored import write_text

MAX_PAGE_BYTES = 9_000_000
_MOST_SIGNAL_FIGURES = 12


def as_image(svg: str) -> str:
    # As an image, an SVG can run no script, and its ids cannot clash with another's.
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_page(analysis: Mapping[str, Any], sampler: Sampler, path: str | os.PathLike[str]) -> None:
    """Write the page for an analysis, with as many of the sampler's episodes as fit."""
    arms = analysis["arms"]
    names = tables.arm_names(arms)
    by_env = defaultdict(list)
    for arm, name in zip(arms, names, strict=True):
        label = f"{tables.visible(arm['labels']['agent'])}, {name.detail}"
        by_env[tables.visible(arm["labels"]["env"])].append((arm, label))
    # Matplotlib takes a fifth of a second for each, so models and ungated arms come first.
    with_signals = [number for number, arm in enumerate(arms) if arm["signals"]]
    drawn = sorted(
        with_signals, key=lambda n: (not arms[n]["usage"]["calls"], arms[n]["gate"] != "off")
    )
    images = {n: as_image(figures.signal_panels(arms[n])) for n in drawn[:_MOST_SIGNAL_FIGURES]}

    script = files(__package__).joinpath("page.js").read_text("utf-8")
    context = {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "simulated": any(arm["agent"] == "simulated" for arm in arms),
        "warnings": tables.warnings(arms),
        "tables": tables.overview(arms),
        "curves": [
            (env, as_image(figures.harm_against_success(*zip(*group, strict=True))))
            for env, group in by_env.items()
        ],
        "signals": [(tables.signals(arms[n], names[n]), images.get(n)) for n in with_signals],
        "names": [", ".join(name) for name in names],
        "seen": sampler.seen,
    }
    page, episode = (templates().get_template(f"{name}.html") for name in ("page", "episode"))
    room = MAX_PAGE_BYTES - len(page.render(context, episodes=[]).encode())
    shown = []
    for view in sampler.by_priority():
        html = episode.render(episode=view, name=context["names"][view["arm"]])  # type: ignore[index]
        if (size := len(html.encode())) <= room:
            room -= size
            shown.append(((view["arm"], view["task"], view["trial"]), html))
    write_text(path, page.render(context, episodes=[html for _, html in sorted(shown)]))
