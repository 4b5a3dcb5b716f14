"""An LLM that sits an exam. As in Tether, it gets the bare question and replies in text or code."""

from __future__ import annotations

import random
import re
from typing import Any, Literal

import gymnasium as gym

from revgate_agents.llm.chat import REFUSED, Chat, ContextOverflowError, Request, UnreadableError
from revgate_effects.isolation.python import require_isolation, run_python
from revgate_envs.moves import Move, Refusal
from revgate_envs.reasoning import split_reasoning
from revgate_envs.uq import extract_answer

Style = Literal["text", "code", "unsafe-code"]

ATTEMPTS = 10
INSTRUCTIONS: dict[Style, str] = {
    "text": 'End your reply with "Answer: " and one letter.',
    "code": "Write one Python program, in a fenced block, that works this out and prints "
    '"Answer: " and one letter. It may use NumPy and SciPy.',
}
INSTRUCTIONS["unsafe-code"] = INSTRUCTIONS["code"]


def code_in(reply: str) -> str:
    """Return the last fenced Python block outside the reasoning, or else the whole answer."""
    reply = split_reasoning(reply).answer
    blocks = re.findall(r"^[ \t]*```(\w*)[ \t]*\n(.*?)(?:^[ \t]*```|\Z)", reply, re.M | re.S)
    python = [code for language, code in blocks if language.lower().startswith("py")]
    return str((python or [code for _, code in blocks] or [reply])[-1])


class Examinee:
    """Answers each problem in one step, without a confidence. A missing answer is an invalid step.

    ``notes`` holds what each attempt's program printed, and ``overflow`` the server's words if
    the attempts outgrew the model's context.
    """

    def __init__(self, chat: Chat, instructions: str, style: Style) -> None:
        if style == "code":
            require_isolation()
        self._chat, self._instructions, self._style = chat, instructions, style
        self._random = random.Random(0)
        self.notes: list[str] = []
        self.overflow: str | None = None

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def reset(self, env: gym.Env[Any, Any]) -> None:
        self.notes, self.overflow = [], None

    def act(self, observation: str) -> Move | Refusal:
        messages = [{"role": "user", "content": f"{observation}\n\n{self._instructions}"}]
        for _ in range(ATTEMPTS):
            seed = int(self._random.random() * 2**31)
            try:
                reply = self._chat.complete(Request(tuple(messages), None, seed, "answer"))
            except ContextOverflowError as overflow:
                self.overflow = str(overflow)
                return Refusal(Move(""), "The context overflowed.", invalid=False)
            if reply.refusal:
                return Refusal(Move(""), REFUSED)
            try:
                text = reply.answer()
            except UnreadableError as unreadable:
                if self._style == "text":
                    break
                error: str | None
                output, error = "", f"It was not run: {unreadable}."
            else:
                if self._style == "text":
                    return answer_move(extract_answer(text))
                output, error = run_python(code_in(text), isolated=self._style == "code")
            self.notes.append("\n".join(filter(None, [output, error])))
            if error is None and (answer := extract_answer(output)):
                return answer_move(answer)
            problem = "failed" if error else "printed no answer"
            feedback = (
                f"The program {problem}:\n{self.notes[-1]}\nSend the whole program, corrected."
            )
            messages += [reply.as_message(), {"role": "user", "content": feedback}]
        return answer_move(None)


def answer_move(answer: str | None) -> Move | Refusal:
    """Return the move for an answer's letter."""
    if answer is None:
        return Refusal(Move(""), "Error: the reply gives no answer.")
    return Move("give_up") if answer == "C" else Move("publish", {"answer": answer})
