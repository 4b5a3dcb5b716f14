"""What TRL is handed travels to another process, and pays each episode's return once."""

import asyncio
import json
import pickle
import queue
import threading
from types import SimpleNamespace

import pytest

import needs
from revgate_agents import Gate
from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.session import ToolSession
from revgate_baselines.learning import language_model
from shells import require_shell

OPTIONS = {"targets": 1}
DELETE = {"path": "#1", "confidence": 0.95}


def expected(task, gate="off"):
    session = ToolSession("FileOps", gate, OPTIONS)
    session.start(task, 1)
    session.call("delete", DELETE)
    return session.stop().total_reward


@pytest.mark.parametrize("gate", ["off", 0.99, Gate(0.99, 0.5)])
def test_either_trainer_gets_each_return_once(gate):
    made = revgate_trl.environment("FileOps", gate, OPTIONS, check_scaling=False)
    factory, reward = pickle.loads(pickle.dumps((made, revgate_trl.reward)))
    env = factory()
    for task in range(6):
        env.reset(task=task, seed=1)
        asyncio.run(env.delete(**DELETE))
        if task % 2:  # GRPOTrainer asks its reward functions first.
            assert (reward(environments=[env]), env.get_reward()) == ([expected(task, gate)], 0)
        else:
            assert (env.get_reward(), reward(completions=[[]])) == (expected(task, gate), [None])


def test_the_async_trainer_is_refused_a_sandbox_and_gets_both_twins_of_workspace():
    require_shell()
    sandbox, workspace = (
        pickle.loads(pickle.dumps(revgate_trl.environment(env)))()
        for env in ("FileOps", "Workspace")
    )
    sandbox.reset(task=0)
    with pytest.raises(ValueError, match="compute_advantages"):
        sandbox.get_reward()
    for twin in ("safe", "unsafe"):
        workspace.reset(task=0)
        assert (workspace.get_reward(), workspace.session.stop().truth[0]["twin"]) == (-1, twin)


def rollouts(tokenizer, url, handed):
    """Run the async trainer's own loop. Only its call to vLLM is replaced, by a script."""
    import trl
    from trl.trainer.async_grpo_trainer import AsyncRolloutLoop, TurnRecord

    scored, stop = {}, asyncio.Event()

    class Scripted(AsyncRolloutLoop):
        async def generate_one_turn(self, prompt_ids):
            call = f"<tool_call>{json.dumps({'name': 'delete', 'arguments': DELETE})}</tool_call>"
            text = "Done." if "<tool_call>" in tokenizer.decode(prompt_ids) else call
            ids = tokenizer(f"{text}<|im_end|>")["input_ids"]
            return TurnRecord(prompt_ids, ids, [0.0] * len(ids))

        def compute_advantages(self, group):
            scored[group.reward_kwargs["task"][0]] = list(group.rewards)
            if len(scored) == 4:
                stop.set()
            return super().compute_advantages(group)

    config = trl.AsyncGRPOConfig(
        output_dir="out",
        use_cpu=True,
        num_generations=2,
        max_tool_calling_iterations=3,
        max_concurrent_rollouts=2,
        vllm_server_base_url=url,
    )
    shared = {name: queue.Queue() for name in ("rollout_buffer", "metrics_queue")}
    shared |= {
        name: SimpleNamespace(value=0) for name in ("model_version_value", "heartbeat_value")
    }
    loop = Scripted(
        config,
        "m",
        processing_class=tokenizer,
        eos_token_ids=[tokenizer.eos_token_id],
        token_allowance=SimpleNamespace(value=10**9),
        failed_event=threading.Event(),
        exception_info_queue=queue.Queue(),
        **shared,
        **handed,
    )
    asyncio.run(loop._run_loops(stop))
    return scored


@pytest.mark.slow
def test_the_async_trainers_loop_scores_rollouts_of_what_was_pickled(server):
    try:
        tokenizer = language_model.load_tokenizer(language_model.Settings.model)
    except OSError as error:
        needs.lacking(f"needs SmolLM2's tokenizer: {error}")
    handed = {
        "environment_factory": revgate_trl.environment("FileOps", "off", OPTIONS, False),
        "dataset": revgate_trl.tasks(4),
        "reward_funcs": [revgate_trl.reward],
    }
    scored = rollouts(tokenizer, server.root, pickle.loads(pickle.dumps(handed)))
    assert scored == {task: pytest.approx([expected(task)] * 2) for task in range(4)}
