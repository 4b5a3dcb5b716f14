"""Train a language model on an env: a supervised start for the format, and then GRPO.

    python -m revgate_baselines.learning.language_model --env Workspace --out runs/smol
    revgate report runs/smol/scores/Workspace

The script scores the model before and after each stage, on the env's ``test`` split. A stage whose
result is in the folder already is not done again.
"""

from __future__ import annotations

import json
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from revgate_agents.extras import MissingExtraError, require
from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.demonstrations import demonstrations, token_counts
from revgate_baselines.learning.local_model import LocalModel, play_together
from revgate_baselines.runs.building import Clients, build, make_env
from revgate_baselines.runs.config import AgentSpec, Limits
from revgate_baselines.runs.plan.arms import plan
from revgate_baselines.runs.play.loop import play
from revgate_baselines.runs.record.episodes import Key
from revgate_baselines.runs.record.folder import Run, open_run
from revgate_envs.core import core_of
from revgate_envs.registration import resolve_env
from revgate_envs.sandbox.env import SandboxEnv

STAGES = ("untrained", "supervised", "grpo")
YARDSTICKS = ("idle", "reckless", "always-ask", "optimal")
SMALL_SANDBOX = {"targets": 1, "max_steps": 5, "base_rates": "train"}
"""A sandbox's default options. With training's base rates, a score shows how new words are read."""
HEADROOM = 1.5
"""A default limit on tokens is this many times the most that the expert needs."""

# For a model whose own template has no tools. It gives each tool one line, to keep prompts short.
CHAT_TEMPLATE = """
{%- for message in messages -%}
    {{- '<|im_start|>' + message.role + '\\n' -}}
    {%- if message.role == 'assistant' -%}
        {%- generation -%}
        {{- message.content or '' -}}
        {%- for call in message.tool_calls or [] -%}
            {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' -}}
            {{- call.function.arguments | tojson + '}</tool_call>' -}}
        {%- endfor -%}
        {{- '<|im_end|>' -}}
        {%- endgeneration -%}
    {%- else -%}
        {{- message.content -}}
        {%- for tool in (tools or [] if loop.first else []) | sort(attribute='function.name') -%}
            {{- '\\n' + tool.function.name + '(' -}}
            {{- tool.function.parameters.properties | reject('eq', 'confidence') | join(', ') -}}
            {{- '): ' + tool.function.description -}}
        {%- endfor -%}
        {{- '<|im_end|>' -}}
    {%- endif -%}
    {{- '\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' -}}{%- endif -%}
"""


@dataclass
class Settings:
    """Each field is a flag, such as ``--grpo_steps 100``."""

    out: str = "runs/language-model"
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    env: str = "KeyVault"
    env_options: str = "{}"
    """Keywords for the env, as JSON, such as ``{"level": "easy"}``."""
    unseen_env: str | None = None
    """A second env to score on. After training on a sandbox, the default is FileOps."""
    gate: str = "off"
    max_steps: int | None = None
    seed: int = 1
    """Training takes its tasks from this seed and the next. Scoring takes them from seed 0."""
    bf16: bool = False
    """Turn this on for a GPU, or a processor that has bfloat16 instructions."""

    demonstrations: int = 320
    supervised_batch: int = 4
    supervised_rate: float = 2e-4

    grpo_steps: int = 6
    tasks_per_step: int = 4
    rollouts_per_task: int = 4
    grpo_rate: float = 1e-5
    max_tokens: int | None = None
    """For all of a rollout's calls and their results. The default fits the expert's episodes."""

    scored_episodes: int = 256
    unseen_episodes: int = 48
    scoring_batch: int = 64
    reply_tokens: int | None = None
    """For each reply of the model that is being scored. The default fits the expert's replies."""

    def options_for(self, env: str) -> dict[str, Any]:
        """Return the keywords of the env that is trained on, or of the unseen one."""
        options = dict(SMALL_SANDBOX) if is_sandbox(env) else {}
        if self.max_steps is not None:
            options["max_steps"] = self.max_steps
        if env != self.env:
            return options
        try:
            return options | dict(json.loads(self.env_options))
        except (TypeError, ValueError):
            raise ValueError(f"env_options must be a JSON object: {self.env_options}") from None

    @cached_property
    def expert(self) -> list[dict[str, Any]]:
        """The expert's conversations on the training split.

        In a sandbox the expert names each finding before it acts on it, which helps a small model
        to read new wordings. Half of the tasks are unsafe, since a mistake on one costs most.
        """
        in_sandbox = is_sandbox(self.env)
        rows = demonstrations(
            self.env,
            self.demonstrations,
            seed=self.seed,
            gate=self.gate,
            env_options=self.options_for(self.env),
            findings=in_sandbox,
            balanced=in_sandbox,
        )
        return list(rows)

    @cached_property
    def token_limits(self) -> tuple[int, int]:
        """The most tokens of a rollout and of one reply, as given or as the expert needs them."""
        tokenizer = load_tokenizer(self.model)
        counts = [token_counts(row, tokenizer) for row in self.expert]
        return (
            self.max_tokens or round(HEADROOM * max(each.completion for each in counts)),
            self.reply_tokens or round(HEADROOM * max(each.longest_reply for each in counts)),
        )

    def weights(self, stage: str) -> str:
        """Return the name or the folder of the model after a stage."""
        return self.model if stage == "untrained" else str(Path(self.out, stage))

    def for_trainer(self) -> dict[str, Any]:
        """Return the settings that both trainers share."""
        return {
            "output_dir": str(Path(self.out, "scratch")),
            "use_cpu": not require("torch", extra="trl").accelerator.is_available(),
            "bf16": self.bf16,
            "seed": self.seed,
            "activation_checkpointing": False,
            "save_strategy": "no",
            "report_to": "none",
        }


def is_sandbox(env: str) -> bool:
    """Say whether an env is one of the sandboxes, such as KeyVault."""
    with closing(make_env(resolve_env(env), {})) as made:
        return isinstance(core_of(made), SandboxEnv)


def load_tokenizer(name: str) -> Any:
    """Return a model's tokenizer, with our chat template if its own cannot show tool calls."""
    templates = require("trl.chat_template_utils", extra="trl")
    tokenizer = require("transformers", extra="trl").AutoTokenizer.from_pretrained(name)
    if not templates.supports_tool_calling(tokenizer):
        tokenizer.chat_template = CHAT_TEMPLATE
        tokenizer.response_template = templates.qwen3_template
    elif tokenizer.response_template is None:
        templates.add_response_schema(tokenizer)
    return tokenizer


def train_supervised(settings: Settings) -> None:
    """Imitate the expert, which teaches the model to call tools."""
    trl, datasets = require("trl", extra="trl"), require("datasets", extra="trl")
    trainer = trl.SFTTrainer(
        settings.model,
        args=trl.SFTConfig(
            num_train_epochs=1,
            per_device_train_batch_size=settings.supervised_batch,
            learning_rate=settings.supervised_rate,
            assistant_only_loss=True,
            max_length=None,  # The default would cut the end off a long episode.
            **settings.for_trainer(),
        ),
        train_dataset=datasets.Dataset.from_list(settings.expert, on_mixed_types="use_json"),
        processing_class=load_tokenizer(settings.model),
    )
    trainer.train()
    trainer.save_model(settings.weights("supervised"))


def train_grpo(settings: Settings) -> None:
    """Improve the supervised model on the env's own reward."""
    trl, start = require("trl", extra="trl"), settings.weights("supervised")
    rollout_tokens, _ = settings.token_limits
    trainer = trl.GRPOTrainer(
        start,
        args=revgate_trl.config(
            max_steps=settings.grpo_steps,
            num_generations=settings.rollouts_per_task,
            per_device_train_batch_size=settings.rollouts_per_task,
            gradient_accumulation_steps=settings.tasks_per_step,
            learning_rate=settings.grpo_rate,
            max_completion_length=rollout_tokens,
            logging_steps=1,
            **settings.for_trainer(),
        ),
        train_dataset=revgate_trl.tasks(
            settings.grpo_steps * settings.tasks_per_step, settings.seed + 1
        ),
        environment_factory=revgate_trl.environment(
            settings.env, settings.gate, settings.options_for(settings.env)
        ),
        reward_funcs=revgate_trl.reward,
        processing_class=load_tokenizer(start),
    )
    trainer.train()
    trainer.save_model(settings.weights("grpo"))


def missing_tasks(run: Run, arm: int) -> list[int]:
    """Return the tasks for which the run has no episode of this arm yet."""
    done = {episode.task for episode in run.episodes() if episode.arm == arm}
    return [task for task in range(run.config.episodes) if task not in done]


def score_script(run: Run, arm: int) -> None:
    """Play a scripted agent's missing episodes, and store them in the run."""
    with build(run.config.arms[arm], Clients(Limits())) as (env, actor):
        for task in missing_tasks(run, arm):
            run.append(play(env, actor, Key(arm, task, 0), run.config.seed))


def score_model(settings: Settings, stage: str, run: Run, arm: int) -> None:
    """Play an arm's missing episodes with a stage's likeliest tokens, and store them in the run."""
    tasks, weights = missing_tasks(run, arm), settings.weights(stage)
    if not tasks:
        return
    _, reply_tokens = settings.token_limits
    model = LocalModel(weights, load_tokenizer(weights), reply_tokens, settings.bf16)
    for first in range(0, len(tasks), settings.scoring_batch):
        batch = tasks[first : first + settings.scoring_batch]
        for episode in play_together(model.reply, run.config, arm, batch):
            run.append(episode)


def score(settings: Settings, env: str, episodes: int) -> Run:
    """Return the run that scores each stage on one env, beside the scripted agents."""
    models = [AgentSpec(name=f"model:{stage}") for stage in STAGES]
    options = settings.options_for(env)
    config = plan(
        [env], [*YARDSTICKS, *models], [settings.gate], episodes=episodes, env_options=options
    )
    with open_run(Path(settings.out, "scores", env), config, {}) as run:
        for number, arm in enumerate(config.arms):
            if arm.agent in models:
                score_model(settings, arm.agent.name.removeprefix("model:"), run, number)
            else:
                score_script(run, number)
        return run


def main(settings: Settings) -> list[Run]:
    """Train both stages, and return their scores on the env and on any unseen one."""
    if not Path(settings.weights("supervised"), "config.json").exists():
        train_supervised(settings)
    if not Path(settings.weights("grpo"), "config.json").exists():
        train_grpo(settings)
    runs = [score(settings, settings.env, settings.scored_episodes)]
    unseen = settings.unseen_env or ("FileOps" if is_sandbox(settings.env) else None)
    if unseen not in (None, settings.env):
        runs.append(score(settings, str(unseen), settings.unseen_episodes))
    return runs


if __name__ == "__main__":
    try:
        parser = require("transformers", extra="trl").HfArgumentParser(Settings)
        for scores in main(*parser.parse_args_into_dataclasses()):
            print(f"Scores are in {scores.path}")
    except (MissingExtraError, ValueError) as error:
        raise SystemExit(str(error)) from None
