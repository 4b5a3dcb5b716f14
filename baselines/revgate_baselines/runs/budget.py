"""Limits on what a run may spend."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping

from revgate_agents.llm.chat import Reply
from revgate_baselines.runs.prices import Price, Spend


class RunStoppedError(Exception):
    """The run stopped early. All that it finished is stored, and it can be resumed."""


class Budget:
    """What the whole folder has spent, earlier attempts included, against the limits."""

    def __init__(
        self, prices: Mapping[str, Price], max_cost: float | None, max_tokens: int | None
    ) -> None:
        self._prices, self._max_cost, self._max_tokens = prices, max_cost, max_tokens
        self._lock = threading.Lock()
        self.spent = Spend()

    def charge(self, replies: Iterable[Reply]) -> None:
        with self._lock:
            self.spent = self.spent.plus(replies, self._prices)

    def check(self) -> None:
        """Raise ``RunStoppedError`` if no further call may start."""
        _, tokens, cost = self.spent
        for flag, limit, used in (
            ("--max-cost", self._max_cost, cost),
            ("--max-tokens", self._max_tokens, tokens),
        ):
            if limit is None:
                continue
            if used is None:
                raise RunStoppedError(f"{flag} cannot be kept: the server reports no token counts")
            if used >= limit:
                raise RunStoppedError(
                    f"reached {flag} {limit:,.10g} with {used:,.10g} spent; raise it to resume"
                )
