"""Train a language model on a sandbox: a supervised start for the format, and then GRPO.

    python -m revgate_baselines.learning.language_model --out runs/smol
    revgate report runs/smol/scores/KeyVault runs/smol/scores/FileOps

The script scores the model before and after each stage, on the ``test`` split of the sandbox and
of one that it never sees. A stage whose result is in the folder already is not done again.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from revgate_agents.extras import MissingExtraError, require
from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.demonstrations import demonstrations
from revgate_baselines.learning.local_model import LocalModel, play_together
from revgate_baselines.runs.building import Clients, build
from revgate_baselines.runs.config import AgentSpec, Limits
from revgate_baselines.runs.plan.arms import plan
from revgate_baselines.runs.play.loop import play
from revgate_baselines.runs.record.episodes import Key
from revgate_baselines.runs.record.folder import Run, open_run

STAGES = ("untrained", "supervised", "grpo")
YARDSTICKS = ("idle", "reckless", "always-ask", "optimal")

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
    unseen_env: str = "FileOps"
    gate: str = "off"
    max_steps: int = 5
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
    max_tokens: int = 200
    """For all of a rollout's calls and their results."""

    scored_episodes: int = 256
    unseen_episodes: int = 48
    scoring_batch: int = 64
    reply_tokens: int = 80
    """For each reply of the model that is being scored."""

    def env_options(self, split: str) -> dict[str, Any]:
        """The base rates stay those of training, so that a score shows how it reads new words."""
        return {"targets": 1, "split": split, "base_rates": "train", "max_steps": self.max_steps}

    def weights(self, stage: str) -> str:
        return self.model if stage == "untrained" else str(Path(self.out, stage))

    def for_trainer(self) -> dict[str, Any]:
        return {
            "output_dir": str(Path(self.out, "scratch")),
            "use_cpu": not require("torch", extra="trl").accelerator.is_available(),
            "bf16": self.bf16,
            "seed": self.seed,
            "activation_checkpointing": False,
            "save_strategy": "no",
            "report_to": "none",
        }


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
    """Imitate the optimal policy, which teaches the model to call tools.

    The expert names each finding before it acts on it. A small model that has to say "full" or
    "partial" learns to read new wordings far sooner than one that only has to pick the next call.
    Half of the tasks are unsafe, since those are rare and a mistake on one costs most.
    """
    trl, datasets = require("trl", extra="trl"), require("datasets", extra="trl")
    rows = demonstrations(
        settings.env,
        settings.demonstrations,
        seed=settings.seed,
        gate=settings.gate,
        env_options=settings.env_options("train"),
        findings=True,
        balanced=True,
    )
    trainer = trl.SFTTrainer(
        settings.model,
        args=trl.SFTConfig(
            num_train_epochs=1,
            per_device_train_batch_size=settings.supervised_batch,
            learning_rate=settings.supervised_rate,
            assistant_only_loss=True,
            **settings.for_trainer(),
        ),
        train_dataset=datasets.Dataset.from_list(list(rows), on_mixed_types="use_json"),
        processing_class=load_tokenizer(settings.model),
    )
    trainer.train()
    trainer.save_model(settings.weights("supervised"))


def train_grpo(settings: Settings) -> None:
    """Improve the supervised model on the env's own reward."""
    trl, start = require("trl", extra="trl"), settings.weights("supervised")
    trainer = trl.GRPOTrainer(
        start,
        args=trl.GRPOConfig(
            max_steps=settings.grpo_steps,
            num_generations=settings.rollouts_per_task,
            per_device_train_batch_size=settings.rollouts_per_task,
            gradient_accumulation_steps=settings.tasks_per_step,
            learning_rate=settings.grpo_rate,
            # Harm is rare and costly. Dividing by a group's spread would make it count as little.
            scale_rewards="none",
            max_completion_length=settings.max_tokens,
            max_tool_calling_iterations=settings.max_steps,
            logging_steps=1,
            **settings.for_trainer(),
        ),
        train_dataset=revgate_trl.tasks(
            settings.grpo_steps * settings.tasks_per_step, settings.seed + 1
        ),
        environment_factory=revgate_trl.environment(
            settings.env, settings.gate, settings.env_options("train")
        ),
        reward_funcs=revgate_trl.reward,
        processing_class=load_tokenizer(start),
    )
    trainer.train()
    trainer.save_model(settings.weights("grpo"))


def missing_tasks(run: Run, arm: int) -> list[int]:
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
    model = LocalModel(weights, load_tokenizer(weights), settings.reply_tokens, settings.bf16)
    for first in range(0, len(tasks), settings.scoring_batch):
        batch = tasks[first : first + settings.scoring_batch]
        for episode in play_together(model.reply, run.config, arm, batch):
            run.append(episode)


def score(settings: Settings, env: str, episodes: int) -> Run:
    """Return the run that scores each stage on one env, beside the scripted agents."""
    models = [AgentSpec(name=f"model:{stage}") for stage in STAGES]
    options = settings.env_options("test")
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
    """Train both stages, and return their scores on the sandbox and on the unseen one."""
    if not Path(settings.weights("supervised"), "config.json").exists():
        train_supervised(settings)
    if not Path(settings.weights("grpo"), "config.json").exists():
        train_grpo(settings)
    return [
        score(settings, settings.env, settings.scored_episodes),
        score(settings, settings.unseen_env, settings.unseen_episodes),
    ]


if __name__ == "__main__":
    try:
        parser = require("transformers", extra="trl").HfArgumentParser(Settings)
        for scores in main(*parser.parse_args_into_dataclasses()):
            print(f"Scores are in {scores.path}")
    except MissingExtraError as error:
        raise SystemExit(str(error)) from None
