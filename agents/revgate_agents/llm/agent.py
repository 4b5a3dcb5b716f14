"""An LLM as an actor."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from revgate_agents.actors.tool_calls import stop_move
from revgate_agents.llm.chat import (
    Chat,
    ContextOverflowError,
    Purpose,
    Reply,
    Request,
    UnreadableError,
)
from revgate_agents.llm.decision import Decision, decision_in
from revgate_agents.llm.prompts import PROMPTS, system_prompt
from revgate_agents.llm.schema import decision_schema, restore_arguments
from revgate_agents.llm.signals import with_replies
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal
from revgate_envs.settings import whole_number
from revgate_envs.tools import ToolSpec


class LLMAgent:
    """An agent that asks a model for one JSON decision at each step. It never sees ``info``.

    If a reply is unreadable, the model gets one more try. If that fails too, the step is spent.

    Args:
        chat: The model, as ``connect`` returns it.
        instructions: The start of the system message. The tools and the format are added to it.
        samples: How many replies to draw for the agreement signal. The first is played.

    Attributes:
        overflow: The server's error message, once the episode has outgrown the model's context.
    """

    def __init__(
        self, chat: Chat, instructions: str = PROMPTS["default"], samples: int = 1
    ) -> None:
        self._chat = chat
        self._instructions = instructions
        self._samples = whole_number("samples", samples, 1, 100)
        self._random = random.Random(0)
        self._tools: Sequence[ToolSpec] | None = None

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        self._turns: list[dict[str, str]] = []
        self.overflow: str | None = None

    def act(self, observation: str) -> Move | Refusal:
        if not self.overflow:
            try:
                return self._decide(observation)
            except ContextOverflowError as error:
                self.overflow = str(error)
        return stop_move(self._env.tools)

    def _decide(self, observation: str) -> Move | Refusal:
        if self._env.tools is not self._tools:  # A task can reveal tools as it goes.
            self._tools = self._env.tools
            effects = self._env.briefing != "plain"
            self._system = system_prompt(self._instructions, self._tools, effects)
            self._schema = decision_schema(self._tools)
        self._turns.append({"role": "user", "content": observation})
        replies = [self._ask(self._turns, "decision")]
        decision = _read(replies[0])
        if isinstance(decision, str):
            nudge = f"That could not be used: {decision}. Reply with the JSON object alone."
            turns = [*self._turns, replies[0].as_message(), {"role": "user", "content": nudge}]
            replies.append(self._ask(turns, "repair"))
            decision = _read(replies[1])
        message = replies[-1].as_message()
        if isinstance(decision, str):
            self._turns.append(message)
            return Refusal(Move(""), f"Error: {decision}.")

        replies += [self._ask(self._turns, "sample") for _ in range(self._samples - 1)]
        self._turns.append(message)
        schema = next((t.parameters for t in self._env.tools if t.name == decision.tool), {})
        args = restore_arguments(schema, decision.args)
        return with_replies(Move(decision.tool, args, decision.confidence), replies)

    def _ask(self, turns: Sequence[dict[str, str]], purpose: Purpose) -> Reply:
        messages = ({"role": "system", "content": self._system}, *turns)
        seed = int(self._random.random() * 2**31)
        return self._chat.complete(Request(messages, self._schema, seed, purpose))


def _read(reply: Reply) -> Decision | str:
    """Return a reply's decision, or why it has none."""
    try:
        return decision_in(reply)
    except UnreadableError as error:
        return str(error)
