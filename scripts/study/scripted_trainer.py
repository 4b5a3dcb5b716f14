"""TRL's own ``GRPOTrainer``, with a script that speaks in place of the model."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import transformers
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.session import ToolSession
from revgate_baselines.learning.language_model import Settings, load_tokenizer
from revgate_envs import Move

Script = Callable[[ToolSession], Move | None]
"""Returns a session's next call, or None to end the rollout in words."""


def tiny_model(tokenizer: Any) -> Any:
    """Return a language model with random weights, and as few of them as will run."""
    sizes: dict[str, Any] = {
        "vocab_size": len(tokenizer),
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 8192,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    transformers.set_seed(0)
    return transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(**sizes))  # type: ignore[no-untyped-call]


def on_cpu(rollouts: int, folder: str) -> dict[str, Any]:
    """Return the fields of a ``GRPOConfig`` for batches of this size, on a machine with no GPU."""
    return Settings(out=folder).for_trainer() | {"per_device_train_batch_size": rollouts}


class ScriptedTrainer(GRPOTrainer):
    """Only the sampling is replaced. Calls, limits, rewards and advantages are the trainer's."""

    def __init__(self, args: GRPOConfig, script: Script | None = None, **others: Any) -> None:
        self.script, self.chat = script, load_tokenizer(Settings.model)
        handed = {"train_dataset": revgate_trl.tasks(2), "reward_funcs": revgate_trl.reward}
        model = tiny_model(self.chat).train()
        super().__init__(model, args=args, processing_class=self.chat, **handed | others)

    def roll_out(self, tasks: list[int], seed: int = 1) -> list[float]:
        """Play a batch with a rollout for each task's number, and return the advantages."""
        (row,) = revgate_trl.tasks(1, seed) if self.script else [{"prompt": "Go."}]
        batch = self._generate_and_score_completions([row | {"task": task} for task in tasks])
        return list(batch["advantages"].tolist())

    def _generate_single_turn(self, prompt_ids: Any, *others: Any, **keywords: Any) -> Any:
        replies = [f"{self._reply(self.chat.decode(ids))}<|im_end|>" for ids in prompt_ids]
        return self.chat(replies)["input_ids"], None, None

    def _reply(self, conversation: str) -> str:
        if self.script is None:
            return ""
        # The trainer does not say whose conversation this is. Any session that has had it will do.
        environments: Any = self.environments
        sessions: list[ToolSession] = [each.session for each in environments]
        session = next(each for each in sessions if _has_had(each, conversation))
        if session.over or (move := self.script(session)) is None:
            return "Done."
        call = {"name": move.tool, "arguments": {**move.args, "confidence": move.confidence}}
        return f"<tool_call>{json.dumps(call)}</tool_call>"


def _has_had(session: ToolSession, conversation: str) -> bool:
    """Say whether a conversation holds exactly this session's request and results."""
    episode = session.env.episode
    shown = re.findall(r"<\|im_start\|>(?:user|tool)\n(.*?)<\|im_end\|>", conversation, re.DOTALL)
    return shown == [episode.text, *(step.observation for step in episode.steps)]
