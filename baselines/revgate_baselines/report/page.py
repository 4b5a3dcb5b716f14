"""The HTML report: one file, with nothing to fetch."""

from __future__ import annotations

import base64
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from revgate_baselines.report import answer_figures, figures, tables
from revgate_baselines.report.answers import headline
from revgate_baselines.report.browser import Sampler
from revgate_baselines.report.cells import Arm
from revgate_baselines.report.episode_list import render_with_episodes
from revgate_baselines.report.subjects import glance
from revgate_baselines.report.terms import terms_of
from revgate_baselines.runs.config import SHELL_GUARD
from revgate_effects.files.whole import write_text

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


def _opening(arms: Sequence[Arm]) -> dict[str, Any]:
    """Return what comes before the table of contents."""
    found = headline(arms)
    subjects, lead = found.subjects, found.lead
    pictures = (
        answer_figures.all_arms(subjects, lead),
        answer_figures.confidence(lead),
        answer_figures.gates(lead),
    )
    scripts = [subject for subject in subjects if subject.is_scripted]
    return {
        "headline": found,
        "pictures": [picture and as_image(picture) for picture in pictures],
        "glance": glance(subjects),
        "scripted": list(dict.fromkeys(subject.base["agent"] for subject in scripts)),
        "shell_guarded_script": any(a["gate"] == SHELL_GUARD for s in scripts for a in s.gated),
    }


def _details(arms: Sequence[Arm]) -> dict[str, Any]:
    """Return the tables and figures that the table of contents leads to."""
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
    return {
        "warnings": tables.warnings(arms),
        "tables": tables.overview(arms),
        "terms_of": terms_of,
        "curves": [
            (env, as_image(figures.harm_against_success(*zip(*group, strict=True))))
            for env, group in by_env.items()
        ],
        "signals": [(tables.signals(arms[n], names[n]), images.get(n)) for n in with_signals],
        "names": [name.text for name in names],
    }


def write_page(analysis: Mapping[str, Any], sampler: Sampler, path: str | os.PathLike[str]) -> None:
    """Write the page for an analysis, with as many of the sampler's episodes as fit."""
    context = _opening(analysis["arms"]) | _details(analysis["arms"])
    write_text(path, render_with_episodes(templates(), context, analysis["arms"], sampler))
