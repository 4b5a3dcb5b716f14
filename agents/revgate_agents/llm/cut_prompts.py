"""Detecting that Ollama has silently cut a prompt to fit the model's context.

The only sign is its count of the prompt's tokens. A word is at least one token, so an uncut prompt
has no fewer tokens than words, and grows between calls by at least the number of words added. A
smaller cut goes unseen, and one at the first new call of a resumed episode may be seen late.

Ollama is recognised by the prefix ``ollama:`` or by its ``system_fingerprint``. This is tested
against a mock server, and not against Ollama itself.
"""

from __future__ import annotations

import hashlib
import json
from collections import OrderedDict
from typing import Any

from revgate_agents.llm.chat import Reply
from revgate_agents.llm.failures import CallFailedError
from revgate_agents.llm.loose_json import dig, objects, text_of
from revgate_agents.llm.openai_usage import read_usage
from revgate_envs.reasoning import split_reasoning

_PROMPTS_KEPT = 10_000
_CUT_SIZES = {2**power + kept for power in range(11, 19) for kept in range(6)}
"""The token counts that Ollama reports after cutting one long text, even behind a proxy."""


class PromptSizes:
    """The token counts of one model's recent prompts, in either of OpenAI's protocols."""

    def __init__(self, is_ollama: bool = False) -> None:
        self._is_ollama = is_ollama
        self._tokens: OrderedDict[bytes, int] = OrderedDict()

    def cut_in(self, request: Any, answer: Any) -> CallFailedError | None:
        """Return an overflow if an answer's usage shows that its request was cut."""
        usage = read_usage(answer)
        is_ollama = self._is_ollama or dig(answer, "system_fingerprint") == "fp_ollama"
        # Other servers may leave what they have cached out of their count.
        if not (usage and usage.input and (is_ollama or usage.input in _CUT_SIZES)):
            return None
        turns = objects(dig(request, "messages") or dig(request, "input"))
        last_role = dig(turns, -1, "role")
        prefix, least = hashlib.sha256(json.dumps(dig(request, "tools")).encode()), 0
        for turn in turns:
            prefix.update(json.dumps(turn).encode())
            least += _words(turn)
            # A template may show tools only before a user's turn, and drop reasoning at one.
            if turn.get("role") == last_role and turn is not turns[-1]:
                least = max(least, self._tokens.get(prefix.digest(), 0))
            elif turn.get("role") == "user" != last_role:
                least = 0
        if usage.input < max(least, sum(map(_words, turns))):
            return CallFailedError(
                200,
                f"the server cut the prompt to fit its context window, and read {usage.input:,} "
                "tokens of it; for Ollama, raise OLLAMA_CONTEXT_LENGTH",
                bill=Reply(purpose="framework", usage=usage),  # Such a reply is only counted.
            )
        self._tokens[prefix.digest()] = usage.input
        if len(self._tokens) > _PROMPTS_KEPT:
            self._tokens.popitem(last=False)
        return None


def _words(turn: dict[str, Any]) -> int:
    """Count the words of a turn that every chat template shows."""
    text = text_of(turn.get("content") or turn.get("output"))
    if turn.get("tool_calls") or turn.get("type") == "reasoning":
        return 0
    return len((split_reasoning(text).answer if turn.get("role") == "assistant" else text).split())
