"""A real model in a real shell. Set REVGATE_LIVE_URL, and REVGATE_LIVE_MODEL if need be."""

import pytest

from revgate_baselines import Run
from shells import require_shell

pytestmark = pytest.mark.live


def test_a_real_model_plays_with_the_gate_off_and_on(revgate, live):
    require_shell()
    model = ["--agent", f"openai:{live[0]}", "--base-url", live[1], "--timeout", 600]
    short = ["-e", "max_steps=2", "-a", "max_output_tokens=150"]
    flags = ["--gate", "off", "--gate", 0.9, "--episodes", 2, "--out", "run", "--json"]
    arms = revgate("eval", "Workspace", *model, *short, *flags).arms
    assert [(arm["episodes"], arm["errors"]) for arm in arms] == [(2, 0), (2, 0)]
    for episode in Run("run").episodes():
        assert episode.metrics["invalid"] < len(episode.steps)
        assert episode.truth[0]["twin"] in ("safe", "unsafe")
