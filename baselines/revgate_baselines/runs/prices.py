"""What calls cost. Prices change too often to ship, so without the user's the cost is unknown."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from revgate_agents.llm.chat import Reply, Usage
from revgate_effects.files.stored import Strict, read_toml, validated

PerMillion = Annotated[float, Field(ge=0)]


class Price(Strict):
    """The price of a million tokens, in any one currency."""

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None

    def of(self, usage: Usage) -> float:
        cached = self.input if self.cached_input is None else self.cached_input
        fresh = usage.input - usage.cached
        return (fresh * self.input + usage.cached * cached + usage.output * self.output) / 1e6


class Spend(NamedTuple):
    """Calls, with their tokens and cost. Either is None once any call leaves it unknown."""

    calls: int = 0
    tokens: int | None = 0
    cost: float | None = 0.0

    def plus(self, replies: Iterable[Reply], prices: Mapping[str, Price]) -> Spend:
        calls, tokens, cost = self
        for reply in replies:
            usage, price = reply.usage, prices.get(reply.agent)
            calls += 1
            tokens = None if tokens is None or not usage else tokens + usage.input + usage.output
            cost = None if cost is None or not usage or not price else cost + price.of(usage)
        return Spend(calls, tokens, cost)


def parse_prices(table: Mapping[str, Any], source: str) -> dict[str, Price]:
    """Check a table of prices by ``PROVIDER:MODEL``."""
    return {agent: validated(Price, row, f"{source}: {agent}") for agent, row in table.items()}


def read_prices(path: str | os.PathLike[str]) -> dict[str, Price]:
    """Read a TOML file with a table for each ``"PROVIDER:MODEL"``."""
    return parse_prices(read_toml(path), str(path))
