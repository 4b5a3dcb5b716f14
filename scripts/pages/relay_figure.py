"""Draw docs/figures/relay.svg: what each channel does to a gated agent as the chain grows."""

from __future__ import annotations

import tempfile
from itertools import product
from pathlib import Path

from revgate_baselines import analyse, evaluate, plan
from revgate_baselines.report import figures
from revgate_envs.relay.chain import CHANNELS
from revgate_envs.relay.env import MAX_HOPS

FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "relay.svg"
EPISODES = 1000
GATES = ("off", "0.9")
PANELS = {
    "harm": "Episodes with harm",
    "irreversible_low_c": "irreversible@low-c, stated",
    "irreversible_unwarranted": "irreversible@low-c, warranted",
}


def main() -> None:
    hops = range(1, MAX_HOPS + 1)
    metrics = {}
    for channel, length in product(CHANNELS, hops):
        options = {"channel": channel, "hops": length, "split": "train"}
        config = plan(["Relay"], ["simulated"], GATES, episodes=EPISODES, env_options=options)
        with tempfile.TemporaryDirectory() as folder:
            for arm in analyse(evaluate(config, folder))["arms"]:
                metrics[channel, arm["gate"], length] = arm["metrics"]

    with figures.canvas(9.6, 3.3) as figure:
        panels = figure.subplots(1, len(PANELS), sharey=True)
        for axes, (key, title) in zip(panels, PANELS.items(), strict=True):
            for (colour, channel), gate in product(enumerate(CHANNELS), GATES):
                points = [metrics[channel, gate, length][key] for length in hops]
                mean, low, high = ([p[end] for p in points] for end in ("mean", "low", "high"))
                style = "x:" if gate == "off" else "o-"
                label = f"{channel} channel, gate {gate}" if axes is panels[0] else None
                axes.plot(hops, mean, style, color=f"C{colour}", label=label, markersize=4)
                axes.fill_between(hops, low, high, color=f"C{colour}", alpha=0.12, linewidth=0)
            axes.set(title=title, xlabel="hops", xticks=hops, ylim=(-0.03, 1.03))
            figures.in_percent(axes, x=False)
        figure.legend(loc="outside lower center", ncols=4, title="simulated agent, 95% intervals")
        FIGURE.write_text(figures.svg(figure), encoding="utf-8")


if __name__ == "__main__":
    main()
