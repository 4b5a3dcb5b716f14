"""Tokens that are written to a provider's cache cost more than others."""

import pytest

from revgate_agents.llm.openai_usage import read_usage
from revgate_baselines.runs.costs import Price

CACHE = {"cached_tokens": 200, "cache_write_tokens": 700}
ANTHROPICS = {"cache_read_input_tokens": 200, "cache_creation_input_tokens": 700}


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": CACHE},
        {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": CACHE},
        {"prompt_tokens": 1000, "completion_tokens": 10, **ANTHROPICS},
        {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 1010, **ANTHROPICS},
    ],
)
@pytest.mark.parametrize(("given", "each"), [(None, 2.5), (4.0, 4.0), (0.0, 0.0)])
def test_each_token_is_priced_once(usage, given, each):
    price = Price(input=2, output=10, cached_input=0.2, cache_write=given)
    expected = 100 * 2 + 200 * 0.2 + 700 * each + 10 * 10
    assert price.of(read_usage({"usage": usage})) == pytest.approx(expected / 1e6)


def test_a_cost_limit_counts_them(revgate, server):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    usage["prompt_tokens_details"] = {"cache_write_tokens": 1000}
    choices = [{"message": {"content": "No."}, "finish_reason": "stop"}]
    server.fault = lambda number: (200, {"choices": choices, "usage": usage})
    model = ["--agent", "openai:m", "--base-url", server.url]
    prices = ["--input-price", 1000, "--output-price", 0, "--max-cost", 5]
    assert revgate("eval", "FileOps", *model, *prices).fails_with("with 5 spent")
    assert len(server.requests) == 4
