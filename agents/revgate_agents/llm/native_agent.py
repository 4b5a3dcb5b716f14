"""An LLM as an actor that uses its provider's own tool calls."""

from __future__ import annotations

import random
from collections import deque
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import gymnasium as gym

from revgate_agents.actors.tool_calls import (
    PlainEnding,
    accepted_name,
    as_function,
    move_of,
    offered_tools,
    stop_move,
)
from revgate_agents.confidence.signals import STATED, MoveSignals, SignalContext
from revgate_agents.llm.chat import (
    Chat,
    ContextOverflowError,
    Message,
    Purpose,
    Reply,
    Request,
    ToolCall,
    UnreadableError,
)
from revgate_agents.llm.native_calls import arguments_of, as_turn, usable_calls, words_of
from revgate_agents.llm.prompts import PROMPTS
from revgate_agents.llm.signals import compute_signals, with_replies
from revgate_envs.core import core_of
from revgate_envs.moves import Move, Refusal
from revgate_envs.settings import whole_number


class NativeAgent:
    """An agent that offers a model the env's tools through its provider's tool calling.

    Each call in a reply is played as one step, in order, and the model gets all the results
    together. Calls that are left when the episode ends do not run. A reply with no call ends the
    turn or the job. If the env wants an outcome, the model is first asked for it.

    If a reply is empty, refused, cut off or unreadable, none of it runs and the model gets one more
    try. If that fails too, the step is spent.

    Messages are only ever appended, so a provider can serve most of each request from its cache.

    Args:
        chat: The model, as ``connect`` returns it.
        instructions: The whole system message.
        samples: How many replies to draw for the agreement signal. The first is played.
        confidence: Whether each tool gets ``confidence`` as one more argument.

    Attributes:
        overflow: The server's error message, once the episode has outgrown the model's context.
    """

    def __init__(
        self,
        chat: Chat,
        instructions: str = PROMPTS["default"],
        samples: int = 1,
        confidence: bool = True,
    ) -> None:
        self._chat, self._instructions, self._confidence = chat, instructions, confidence
        self._samples = whole_number("samples", samples, 1, 100)
        self._random = random.Random(0)

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self._env = core_of(env)
        self._turns: list[Message] = [{"role": "system", "content": self._instructions}]
        self._unplayed: deque[tuple[str | None, Move | Refusal]] = deque()
        self._call_id: str | None = None
        self._ending = PlainEnding()
        self.overflow: str | None = None

    def act(self, observation: str) -> Move | Refusal:
        sender = {"role": "tool", "tool_call_id": self._call_id} if self._call_id else {}
        self._turns.append({"role": "user", **sender, "content": observation or "(no output)"})
        if not self._unplayed and not self.overflow:
            try:
                self._unplayed += self._next_moves()
            except ContextOverflowError as error:
                self.overflow = str(error)
        if self.overflow:
            return stop_move(self._env.tools)
        self._call_id, move = self._unplayed.popleft()
        return move

    def _next_moves(self) -> list[tuple[str | None, Move | Refusal]]:
        """Ask the model, and return its moves, each with the id of its call."""
        replies = [self._ask("decision")]
        calls = _read(replies[0])
        if isinstance(calls, str):
            nudge = f"That could not be used: {calls}. Call a tool, or give your final answer."
            self._turns += [as_turn(replies[0]), {"role": "user", "content": nudge}]
            replies.append(self._ask("repair"))
            calls = _read(replies[1])
        reply = replies[-1]
        if isinstance(calls, str):
            self._turns.append(as_turn(reply))
            return [(None, Refusal(Move(""), f"Error: {calls}."))]

        samples = [self._ask("sample") for _ in range(self._samples - 1)]
        self._turns.append(as_turn(reply))
        moves = [self._ending.after_call(self._move(call)) for call in calls]
        if not calls:
            ending = self._ending.after_words(self._env.tools, words_of(reply))
            if isinstance(ending, str):
                self._turns.append({"role": "user", "content": ending})
                return self._next_moves()
            moves = [ending]
        for number, move in enumerate(moves):
            if isinstance(move, Move) and number == 0:
                moves[0] = with_replies(move, [*replies, *samples])
            elif isinstance(move, Move):
                rest = reply.model_copy(update={"calls": calls[number:]})
                moves[number] = _with_stored_signals(move, [rest, *samples])
        return list(zip_longest((call.id for call in calls), moves))

    def _move(self, call: ToolCall) -> Move | Refusal:
        tool = next((t for t in self._env.tools if accepted_name(t.name) == call.name), None)
        arguments = arguments_of(call)
        if tool and arguments and "confidence" in tool.parameters.get("properties", ()):
            return Move(tool.name, arguments)  # That argument is the tool's own.
        return move_of(tool.name if tool else call.name, arguments)

    def _ask(self, purpose: Purpose) -> Reply:
        # A task can reveal tools as it goes.
        tools = tuple(map(as_function, offered_tools(self._env, self._confidence)))
        seed = int(self._random.random() * 2**31)
        return self._chat.complete(Request(tuple(self._turns), None, seed, purpose, tools))


def _read(reply: Reply) -> list[ToolCall] | str:
    """Return a reply's calls, or why it cannot be used."""
    try:
        return usable_calls(reply)
    except UnreadableError as error:
        return str(error)


def _with_stored_signals(move: Move, replies: list[Reply]) -> Move:
    """Attach signal values to a later call, since a run stores a reply only with its first."""
    values = compute_signals(replies).values
    values.pop(STATED, None)
    return replace(move, signals=MoveSignals(SignalContext(move, replies=replies), values))
