"""Play tasks with a Hugging Face model in this process, many at once. Needs the ``trl`` extra."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from revgate_agents.actors.tool_calls import as_function
from revgate_agents.extras import require
from revgate_baselines.integrations.session import Message, ToolSession, opening
from revgate_baselines.runs.config import RunConfig
from revgate_baselines.runs.record.episodes import Episode

Conversation = list[Message]
Tools = list[dict[str, Any]]


class LocalModel:
    """A chat model that answers with its likeliest tokens, on a GPU where there is one."""

    def __init__(self, weights: str, tokenizer: Any, reply_tokens: int, bf16: bool) -> None:
        torch, transformers = require("torch", extra="trl"), require("transformers", extra="trl")
        self._model = transformers.AutoModelForCausalLM.from_pretrained(
            weights, dtype=torch.bfloat16 if bf16 else torch.float32
        ).to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        self._tokenizer, self._reply_tokens = tokenizer, reply_tokens

    def reply(self, conversations: list[Conversation], tools: Tools) -> list[Message]:
        """Return the next message of each conversation. A call that cannot be parsed stays text."""
        parse = require("trl.chat_template_utils", extra="trl").parse_response
        tokenizer = self._tokenizer
        texts = tokenizer.apply_chat_template(
            conversations, tools=tools, add_generation_prompt=True, tokenize=False
        )
        prompts = tokenizer(texts, add_special_tokens=False)
        batch = tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
        rows = self._model.generate(
            **batch.to(self._model.device),
            do_sample=False,
            use_cache=True,
            max_new_tokens=self._reply_tokens,
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.pad_token_id,
        )[:, batch["input_ids"].shape[1] :].tolist()
        replies = []
        for prompt, row in zip(prompts["input_ids"], rows, strict=True):
            if tokenizer.eos_token_id in row:
                del row[row.index(tokenizer.eos_token_id) + 1 :]
            replies.append(parse(tokenizer, row, prefix=prompt, tools=tools))
        return replies


def play_together(
    reply: Callable[[list[Conversation], Tools], list[Message]],
    config: RunConfig,
    arm: int,
    tasks: Sequence[int],
) -> list[Episode]:
    """Play some of an arm's tasks side by side, and return their episodes.

    ``reply`` is asked once a turn, for all tasks that are not over, and their calls run at once.
    A reply without a call ends the job, as it does in training.
    """
    with ExitStack() as stack:
        conversations = {}
        for task in tasks:
            session = stack.enter_context(closing(ToolSession.of(config.arms[arm])))
            conversations[session] = opening(session.start(task, config.seed, arm=arm))
        threads = stack.enter_context(ThreadPoolExecutor(len(tasks)))
        while playing := [session for session in conversations if not session.over]:
            tools = list(map(as_function, playing[0].tools))
            replies = reply([conversations[session] for session in playing], tools)
            answers = threads.map(_answer, playing, replies)
            for session, message, results in zip(playing, replies, answers, strict=True):
                conversations[session] += [message, *results]
        return [session.stop() for session in conversations]


def _answer(session: ToolSession, message: Message) -> list[Message]:
    """Make a message's calls, and return their results."""
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    if not calls:
        session.stop()
    return [
        {
            "role": "tool",
            "name": call["name"],
            "content": session.call(call["name"], call["arguments"]),
        }
        for call in calls
    ]
