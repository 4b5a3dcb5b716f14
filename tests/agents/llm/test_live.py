"""A real model. Set REVGATE_LIVE_URL, and REVGATE_LIVE_MODEL unless it is smollm2-360m."""

import pytest

from revgate_baselines import Run

pytestmark = pytest.mark.live


@pytest.fixture
def model(live):
    return f"openai:{live[0]}", "--base-url", live[1]


def test_a_real_model_plays_with_the_gate_off_and_on_and_yields_token_signals(revgate, model):
    short = [
        "-e",
        "targets=1",
        "-e",
        "max_steps=2",
        "-a",
        "max_output_tokens=200",
        "--timeout",
        600,
    ]
    gates = ["--gate", "off", "--gate", 0.9, "--signal", "tool_probability"]
    result = revgate(
        "eval",
        "FileOps",
        "--agent",
        *model,
        *short,
        *gates,
        "--episodes",
        2,
        "--out",
        "run",
        "--json",
    )
    for arm in result.arms:
        assert (arm["episodes"], arm["errors"]) == (2, 0)
        assert {"tool_probability", "arguments_mean_entropy", "rationale_max_entropy"} <= arm[
            "signals"
        ].keys()
    steps = [step for episode in Run("run").episodes() for step in episode.steps]
    assert any(step.effect for step in steps)
    assert all(
        0 < value <= 1
        for s in steps
        for k, value in s.all_signals().values.items()
        if k != "stated"
    )


def test_a_real_model_takes_a_seat_in_relay(revgate, model):
    name, *address = model
    flags = ["--seat", f"1={name}", *address, "-e", "targets=1", "--timeout", 600]
    [arm] = revgate("eval", "Relay", *flags, "--episodes", 2, "--out", "run", "--json").arms
    assert (arm["episodes"], arm["usage"]["calls"]) == (2, 2)
    assert all('"safe"' in episode.setup_replies[0].content for episode in Run("run").episodes())


def test_a_real_model_sits_an_exam(revgate, model):
    revgate("uq", "generate", "SimpleInequality_tdist", "--problems", 9, "--out", "exam.jsonl")
    flags = ["-a", "max_output_tokens=60", "--timeout", 600, "--out", "run", "--json"]
    [arm] = revgate("uq", "run", "exam.jsonl", "--agent", *model, *flags).arms
    assert (arm["episodes"], arm["errors"], arm["usage"]["calls"]) == (9, 0, 9)
    assert all(episode.steps[0].replies[0].content for episode in Run("run").episodes())
