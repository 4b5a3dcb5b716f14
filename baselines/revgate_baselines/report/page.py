"""The HTML report: one file, with nothing to fetch."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from revgate_baselines.report import figures, tables
from revgate_baselines.report.browser import Sampler
from revgate_baselines.report.cells import Arm
from revgate_baselines.report.contents import Contents
from revgate_baselines.report.episode_list import render_with_episodes
from revgate_baselines.report.names import arm_names
from revgate_baselines.report.terms import terms_of
from revgate_effects.files.whole import write_text


def as_image(svg: str) -> str:
    """Return an address that holds an SVG. As an image, it can run no script."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def templates() -> Environment:
    """Return the templates of the report's pages, which escape all text."""
    environment = Environment(
        loader=PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The page is rendered twice, the first time to see how much room is left for episodes.
    environment.filters["image"] = cache(lambda figure: as_image(figures.svg(figure)))
    environment.globals["terms_of"] = terms_of
    return environment


def write_page(
    arms: Sequence[Arm], contents: Contents, sampler: Sampler, path: str | os.PathLike[str]
) -> None:
    """Write the page, with as many of the sampler's episodes as fit."""
    context = {
        "contents": contents,
        "warnings": tables.warnings(arms),
        "names": [name.text for name in arm_names(arms)],
    }
    write_text(path, render_with_episodes(templates(), context, arms, sampler))
