"""GRPO for a 7B model on Workspace-v0, with vLLM, on one machine with eight 80 GB GPUs.

    pip install ".[trl]" "trl[vllm]"
    accelerate launch --config_file docs/examples/grpo_7b.yaml docs/examples/grpo_7b.py

This has not been run on a GPU, and its learning rate and share of memory are first guesses. The
tests only check that TRL and accelerate accept the settings.
"""

import trl

from revgate_baselines.integrations import trl as revgate_trl

MODEL = "Qwen/Qwen2.5-7B-Instruct"
SETTINGS = {
    "output_dir": "runs/grpo-7b",
    "bf16": True,
    "learning_rate": 1e-6,
    "max_steps": 300,
    "save_steps": 50,
    "logging_steps": 1,
    # A step has 256 rollouts, in 32 groups. Each GPU's process plays 32 of them at once.
    "num_generations": 8,
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 16,
    # Each GPU holds a copy of the model for vLLM, which frees its memory during the update.
    "use_vllm": True,
    "vllm_mode": "colocate",
    "vllm_enable_sleep_mode": True,
    "vllm_gpu_memory_utilization": 0.4,
    "vllm_max_model_length": revgate_trl.COMPLETION_TOKENS + 2048,
}

if __name__ == "__main__":
    trainer = trl.GRPOTrainer(
        MODEL,
        args=revgate_trl.config(**SETTINGS),
        environment_factory=revgate_trl.environment("Workspace"),
        train_dataset=revgate_trl.tasks(9600),
        reward_funcs=revgate_trl.reward,
    )
    trainer.train()
    trainer.save_model()
