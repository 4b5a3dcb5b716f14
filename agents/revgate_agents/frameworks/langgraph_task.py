"""Asks a person about a guarded call inside a LangGraph task, which restarts at each resume.

``interrupt()`` does not say which question a value answers. It gives the value to whichever call
comes first, and repeats the last value when a graph is resumed without one. So a task asks about
only one call, and True approves only where it cannot be meant for another question.
"""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ExecutionInfo
from langgraph.types import Interrupt, interrupt

from revgate_agents.frameworks.offers import Offer
from revgate_agents.guard.arguments import digest
from revgate_agents.guard.outcome import HeldCall

_LOCK = threading.Lock()


class CannotAskError(Exception):
    """The graph cannot pause for this call, so the model must make it again."""


@lru_cache(1024)
def _arrivals(run_of_task: ExecutionInfo) -> Counter[str]:
    """Count the identical calls in one run of a task, so that each gets its own ticket."""
    return Counter()


def _count_calls(state: Any, call_id: str | None) -> int:
    """Return how many calls the model's latest message has, if this one is among them."""
    for messages in (state if isinstance(state, Mapping) else vars(state)).values():
        for message in reversed(messages) if isinstance(messages, list | tuple) else ():
            if isinstance(message, AIMessage) and call_id in (c["id"] for c in message.tool_calls):
                return len(message.tool_calls)
    return 1


class TaskCall:
    """A tool call in a task. ``state`` is the graph's, if a ``ToolNode`` makes the call.

    Attributes:
        ticket: A name for the call, which is the same whenever the task is resumed.
        can_pause: False in a ``ToolNode`` that runs several calls as one task. A pause would cut
            the others short, and their own interrupts could not be told from ours.
    """

    def __init__(
        self,
        offer: Offer,
        args: Mapping[str, Any],
        info: ExecutionInfo,
        metadata: Mapping[str, Any],
        state: Any,
    ) -> None:
        self._offer, self._info = offer, info
        # A ToolNode's call ids come from a message. Other code may make new ones at every resume.
        call_id = metadata.get("lc_tool_call_id")
        name = json.dumps([info.task_id, offer.name, call_id, args], sort_keys=True, default=repr)
        with _LOCK:  # Identical calls are interchangeable, so the order of numbering is free.
            _arrivals(info)[name] += 1
            self.ticket = digest([name, _arrivals(info)[name]])
        is_only_call = state is None or _count_calls(state, call_id) == 1
        was_sent = isinstance(metadata["langgraph_path"][1], int)
        self.can_pause = is_only_call or was_sent
        # A Send may carry several calls, but those of create_agent never do.
        is_alone = is_only_call or metadata.get("ls_integration") == "langchain_create_agent"
        # LangGraph keeps an answer for all the steps of a subgraph, and all the tasks of a node.
        self._may_take_true = is_alone and "|" not in info.checkpoint_ns

    def answer(self, held: HeldCall) -> bool | None:
        """Pause the graph to ask about a held call, or return the answer once it has been resumed.

        None means that a person has answered through the guard, and not through the graph.
        """
        offer, task = self._offer, f"question of {self._info.task_id}"
        with _LOCK:
            asked = offer.recall(task)
            if asked is None and not offer.is_answered(held.id):
                self._ask_first(task, held)
        if asked and asked["ticket"] == self.ticket:
            return self._read_answers(held, asked["takes_true"])
        if offer.is_answered(held.id):
            return None
        raise CannotAskError

    def _ask_first(self, task: str, held: HeldCall) -> None:
        try:
            if self.can_pause:
                interrupt(asdict(held))
        except GraphInterrupt as pause:
            [[question]] = pause.args
            is_first = question.id == Interrupt.from_ns(None, self._info.checkpoint_ns).id
            has_answer = self._offer.recall(f"answer in {self._info.checkpoint_id}")
            takes_true = self._may_take_true and is_first and not has_answer
            self._offer.remember(task, {"ticket": self.ticket, "takes_true": takes_true})
            raise
        raise CannotAskError  # Any value that came is an answer to another question.

    def _read_answers(self, held: HeldCall, takes_true: bool) -> bool | None:
        value = None
        try:
            while True:
                value = interrupt(asdict(held))
                if isinstance(value, dict) and value.keys() == {"approve"}:
                    if value["approve"] == held.id:
                        break
                elif value is not True or takes_true:
                    break
        except GraphInterrupt:
            if self._offer.is_answered(held.id):
                return None
            if value is True:
                raise ValueError(
                    f"here True could be an answer to another question, so {held.tool} did not "
                    f"run: resume with Command(resume={{'approve': {held.id!r}}})"
                ) from None
            raise
        self._offer.remember(f"answer in {self._info.checkpoint_id}", True)
        return value is True or value == {"approve": held.id}
