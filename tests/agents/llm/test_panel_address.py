"""``--panel`` with ``--base-url``."""

from pathlib import Path

import pytest

from model_server import ModelServer


@pytest.fixture
def panel(revgate, server):
    def run(agents):
        envs = 'envs = [{ name = "FileOps", max_steps = 1 }]'
        Path("panel.toml").write_text(f"episodes = 1\n{envs}\nagents = [{agents}]")
        server.policy = lambda *_: '{"tool": "finish", "args": {}}'
        return revgate("eval", "--panel", "panel.toml", "--base-url", server.url)

    return run


def test_it_serves_each_model_without_an_address_of_its_own(panel, server):
    with ModelServer() as other:
        other.policy = lambda *_: '{"tool": "finish", "args": {}}'
        own = f'{{ name = "ollama:c", base_url = "{other.url}" }}'
        assert panel(f'"simulated", "openai:a", "openai:b", {own}').status == 0
    assert [request["body"]["model"] for request in server.requests] == ["a", "b"]
    assert [request["body"]["model"] for request in other.requests] == ["c"]


@pytest.mark.parametrize(
    ("agents", "words"),
    [('"simulated"', "names none"), ('"openai:a", "anthropic:b"', "anthropic and openai")],
)
def test_it_must_be_the_address_of_one_provider(panel, server, agents, words):
    assert panel(agents).fails_with(words)
    assert server.requests == []
