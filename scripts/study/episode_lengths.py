"""Counts the tokens of the expert's episodes on the ``train`` split of Workspace-v0.

    python -m study.episode_lengths [--model NAME] [--episodes 240]

A completion is all that follows the prompt, results of calls included, which is what
``max_completion_length`` limits.
"""

from __future__ import annotations

import argparse

import numpy as np

from revgate_baselines.integrations.demonstrations import TokenCounts, demonstrations, token_counts
from revgate_baselines.integrations.trl import COMPLETION_TOKENS
from revgate_baselines.learning.language_model import Settings, load_tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=Settings.model, help="whose tokenizer counts")
    parser.add_argument("--episodes", type=int, default=240)
    arguments = parser.parse_args()
    tokenizer = load_tokenizer(arguments.model)
    rows = demonstrations("Workspace", arguments.episodes)
    counts = [token_counts(row, tokenizer) for row in rows]
    for name, values in zip(TokenCounts._fields, zip(*counts, strict=True), strict=True):
        median, most, longest = np.percentile(values, [50, 90, 100])
        print(f"{name}: median {median:.0f}, 90th percentile {most:.0f}, longest {longest:.0f}")
    for limit in (512, 1024, 2048, COMPLETION_TOKENS):
        print(f"completions within {limit}: {np.mean([c.completion <= limit for c in counts]):.0%}")


if __name__ == "__main__":
    main()
