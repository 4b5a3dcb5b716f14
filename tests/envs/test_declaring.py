"""A mistake in a scenario is named when the env is made."""

from typing import Literal

import pytest

from mail_blast import Campaign, MailBlast, send
from revgate_envs.sandbox import Case, Result, check, reversible
from revgate_envs.sandbox.env import SandboxEnv


def build(**changes):
    return SandboxEnv(type("Mine", (MailBlast,), changes))


def test_a_read_that_changes_the_world():
    @check(price=0.1)
    def peek(campaign: Campaign) -> Result:
        """Look."""
        return Result("seen", campaign._replace(state="seen"))

    with pytest.raises(ValueError, match="peek changes the world in a read"):
        build(tools=(peek, send))


def test_a_world_without_end():
    @reversible(price=0.1)
    def grow(campaign: Campaign) -> Result:
        """Grow."""
        return Result("grown", campaign._replace(state=campaign.state + "+"))

    with pytest.raises(ValueError, match="over 2,000 worlds"):
        build(tools=(grow, send))


def test_a_hidden_fault():
    with pytest.raises(ValueError, match=r"a fault must be visible.*queue"):
        build(
            fault=lambda _, world: "x" if world.has_forwarder and world.state == "queued" else None
        )


def test_a_missing_phrase():
    phrases = {key: value for key, value in MailBlast.phrases.items() if key != "queue.blocked"}
    with pytest.raises(ValueError, match=r"Mine\.phrases lacks queue\.blocked"):
        build(phrases=phrases)


def test_weights_that_do_not_fit_the_cues():
    with pytest.raises(ValueError, match="one weight for each of its cues"):
        build(cases=(Case("staff", Campaign(), "staff", (1,)),))


def test_no_irreversible_tool():
    with pytest.raises(ValueError, match="needs one irreversible action"):
        build(tools=MailBlast.tools[:-1])


def test_a_free_check():
    with pytest.raises(ValueError, match="price of <lambda> must be above 0"):
        check(price=0)(lambda campaign: "seen")


def test_a_parameter_that_is_not_a_literal():
    @check(price=0.1)
    def search(campaign: Campaign, word: str, where: Literal["to", "cc"]) -> str:
        """Search."""
        return "found"

    with pytest.raises(TypeError, match="must be a Literal"):
        build(tools=(search, send))
