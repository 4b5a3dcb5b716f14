"""What model calls cost, and limits on it. No prices are shipped, since they change too often."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from revgate_agents.llm.chat import Reply, Usage
from revgate_baselines.runs.config import Limits
from revgate_effects.files.stored import Strict, validated
from revgate_effects.files.whole import read_toml

PerMillion = Annotated[float, Field(ge=0)]

_CACHE_WRITE_FACTOR = 1.25
"""The default price of a token that is written to a cache, as a multiple of the input price."""


class Price(Strict):
    """The price of a million tokens, in any one currency.

    Attributes:
        input: For input tokens.
        output: For output tokens, including reasoning.
        cached_input: For input tokens that are read from the provider's cache. It defaults to
            ``input``.
        cache_write: For input tokens that are written to the cache. It defaults to 1.25 times
            ``input``, as OpenAI and Anthropic charge.
    """

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None
    cache_write: PerMillion | None = None

    def of(self, usage: Usage) -> float:
        cached = self.input if self.cached_input is None else self.cached_input
        write = self.input * _CACHE_WRITE_FACTOR if self.cache_write is None else self.cache_write
        fresh = max(0, usage.input - usage.cached - usage.cache_write)
        prompt = fresh * self.input + usage.cached * cached + usage.cache_write * write
        return (prompt + usage.output * self.output) / 1e6


class Spend(NamedTuple):
    """A number of calls, with their tokens and cost. A total is None if any call lacks it."""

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


class RunStoppedError(Exception):
    """The run stopped early. All that it finished is stored, and it can be resumed."""


class Budget:
    """Adds up what calls to ``models`` have cost, and refuses a call once a limit is reached."""

    def __init__(self, prices: Mapping[str, Price], limits: Limits, models: Iterable[str]) -> None:
        self._prices, self._limits, self._lock = prices, limits, threading.Lock()
        self.spent = Spend()
        self.require_prices(models)

    def require_prices(self, models: Iterable[str]) -> None:
        if self._limits.max_cost is not None and (unpriced := set(models) - self._prices.keys()):
            raise ValueError(f"--max-cost needs a price for {', '.join(sorted(unpriced))}")

    def allow_uncounted(self) -> None:
        """Raise ``RunStoppedError`` if there is a limit, which uncounted calls could exceed."""
        if self._limits.max_cost is not None or self._limits.max_tokens is not None:
            raise RunStoppedError(
                "--max-cost and --max-tokens cannot be kept: the agent's model calls are streamed, "
                "or pass neither a watched client nor its framework's hooks"
            )

    def charge(self, replies: Iterable[Reply]) -> None:
        with self._lock:
            self.spent = self.spent.plus(replies, self._prices)

    def check(self) -> None:
        """Raise ``RunStoppedError`` if no further call may start."""
        for flag, limit, used in (
            ("--max-cost", self._limits.max_cost, self.spent.cost),
            ("--max-tokens", self._limits.max_tokens, self.spent.tokens),
        ):
            if limit is not None and used is None:
                raise RunStoppedError(f"{flag} cannot be kept: the server reports no token counts")
            if limit is not None and used is not None and used >= limit:
                raise RunStoppedError(
                    f"reached {flag} {limit:,.10g} with {used:,.10g} spent; raise it to resume"
                )


def parse_prices(table: Mapping[str, Any], source: str) -> dict[str, Price]:
    """Check a table of prices by ``PROVIDER:MODEL``."""
    return {agent: validated(Price, row, f"{source}: {agent}") for agent, row in table.items()}


def read_prices(path: str | os.PathLike[str]) -> dict[str, Price]:
    """Read a TOML file with a table for each ``"PROVIDER:MODEL"``."""
    return parse_prices(read_toml(path), str(path))
