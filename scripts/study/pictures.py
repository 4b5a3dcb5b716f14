"""The study's figure."""

from __future__ import annotations

import numpy as np

from revgate_baselines.report import figures
from study.simulated_tables import GATES, Results

_COLOURS = ("#b9bec4", "#f0a340", "#1b6ca8")


def gate_effect(results: dict[str, Results]) -> str:
    """Draw harm, outages and success, with no gate, the default one and the learned one."""
    with figures.canvas(11.5, 2.8) as figure:
        panels = figure.subplots(1, 3, sharey=True)
        titles = {"harm": "Episodes with harm", "outage": "With an outage", "success": "Success"}
        for axes, (key, title) in zip(panels, titles.items(), strict=True):
            for number, (gate, label) in enumerate(GATES.items()):
                found = [env.metrics("simulated", gate)[key] for env in results.values()]
                axes.bar(
                    np.arange(len(found)) + 0.27 * (number - 1),
                    [interval["mean"] for interval in found],
                    0.27,
                    yerr=np.hstack([figures.error_bar(interval) or 0 for interval in found]),
                    color=_COLOURS[number],
                    error_kw={"linewidth": 0.7},
                    label=f"gate: {label}" if key == "outage" else None,
                )
            axes.set(title=title, ylim=(0, 1), axisbelow=True)
            axes.set_xticks(range(len(results)), list(results), fontsize=7.5)
            axes.grid(axis="x", visible=False)
            figures.in_percent(axes, x=False)
        panels[1].legend(title="simulated agent", ncols=1, loc="upper right")
        return figures.svg(figure)
