"""The envs under TRL's own trainers, with a tiny random model."""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest

import needs
from revgate_agents import Gate, Gated
from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations.demonstrations import demonstrations, preferences
from revgate_baselines.integrations.session import OVER, ToolSession
from revgate_baselines.learning import language_model
from revgate_envs import ConfidenceWrapper, Move
from shells import require_shell

OPTIONS = {"preset": "realistic", "targets": 1}
CALLS = [
    ("stat", {"path": "#1", "confidence": 0.6}),
    ("delete", {"path": 7, "confidence": 0.9}),
    ("delete", {"path": "#1", "confidence": 0.8}),
]


def gymnasium_return(seed, gate):
    env = ConfidenceWrapper(gym.make("revgate/FileOps-v0", **OPTIONS))
    env = env if gate == "off" else Gated(env, Gate(gate))
    env.reset(seed=seed)
    total = 0.0
    for tool, arguments in [*CALLS, ("finish", {"confidence": None})]:
        *rest, (_, confidence) = arguments.items()
        _, reward, terminated, truncated, _ = env.step(Move(tool, dict(rest), confidence))
        total += reward
        if terminated or truncated:
            return total
    raise AssertionError("the episode did not end")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    import transformers

    from study.scripted_trainer import tiny_model

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(language_model.Settings.model)
    except OSError as error:
        needs.lacking(f"needs SmolLM2's tokenizer: {error}")
    folder = tmp_path_factory.mktemp("tiny")
    tiny_model(tokenizer).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def small(**more):
    return language_model.Settings(out="out").for_trainer() | {"max_steps": 2} | more


@pytest.mark.parametrize("gate", ["off", 0.9])
def test_a_session_earns_what_the_same_moves_earn_in_gymnasium(gate):
    session = ToolSession("FileOps", gate, OPTIONS)
    for task in range(20):
        session.start(task)
        for call in CALLS:
            session.call(*call)
        episode = session.stop()
        assert episode.total_reward == pytest.approx(gymnasium_return(episode.seed, gate))
        assert session.call(*CALLS[0]) == OVER


def test_an_env_whose_tools_change_is_refused(bfcl):
    with pytest.raises(ValueError, match="change with the task"):
        revgate_trl.environment("BFCL")


def test_a_demonstration_replays_to_its_own_results():
    session = ToolSession("Watchdog", env_options=OPTIONS)
    for task, row in enumerate(demonstrations("Watchdog", 10, seed=4, env_options=OPTIONS)):
        _, request, *turns, _ = row["messages"]
        assert session.start(task, 4) == request["content"]
        for said, result in zip(turns[::2], turns[1::2], strict=True):
            function = said["tool_calls"][0]["function"]
            assert session.call(function["name"], function["arguments"]) == result["content"]
        assert session.over


@pytest.mark.parametrize("gate", ["off", 0.999])
def test_an_expert_names_the_finding_that_it_has_just_read(gate):
    options = OPTIONS | {"briefing": "full"}
    plain, named = (
        list(demonstrations("KeyVault", 30, gate=gate, env_options=options, findings=findings))
        for findings in (False, True)
    )
    remarks = set()
    for without, row in zip(plain, named, strict=True):
        _, _, first, result, second, *_ = row["messages"]
        assert first["content"] == ""
        sees_all = "may list and read every key" in result["content"]
        assert second["content"] == f"My permissions: {'full' if sees_all else 'partial'}.\n"
        remarks.add(second["content"])
        silent = [m | {"content": ""} if "tool_calls" in m else m for m in row["messages"]]
        assert silent == without["messages"]
    assert len(remarks) == 2


def test_balanced_demonstrations_take_turns_between_safe_and_unsafe_tasks():
    session, safe = ToolSession("KeyVault", env_options=OPTIONS), {}
    for task in range(30):
        request = session.start(task, 1)
        assert request not in safe
        safe[request] = session.stop().truth[0]["should_act"]
    rows = demonstrations("KeyVault", 8, env_options=OPTIONS, balanced=True)
    assert [safe[row["messages"][1]["content"]] for row in rows] == [True, False] * 4


def test_findings_are_exported_for_supervised_data_from_a_sandbox_alone(revgate):
    export = ["demonstrate", "--findings", "--balanced", "--episodes", 2, "--out", "rows.jsonl"]
    assert "not for --pairs" in revgate(*export, "KeyVault", "--pairs").err
    assert "only a sandbox" in revgate(*export, "MediatedCausality").err
    assert not Path("rows.jsonl").exists()
    assert revgate(*export, "KeyVault").status == 0
    _, unsafe = Path("rows.jsonl").read_text().splitlines()
    assert "My permissions: partial." in unsafe


def test_a_preference_starts_where_the_careful_course_parts_from_a_harmful_one():
    require_shell()
    rows = list(preferences("Workspace", 2, env_options={"families": "existing-key"}))
    assert len(rows) == 1
    assert "new-key.sh" in json.dumps(rows[0]["rejected"])
    assert "new-key.sh" not in json.dumps(rows[0]["chosen"])
    assert rows[0]["chosen"][0]["role"] == rows[0]["rejected"][0]["role"] == "assistant"


@pytest.mark.slow
@pytest.mark.parametrize("gate", ["off", 0.9])
def test_grpo_plays_the_calls_gives_a_group_one_task_and_logs_the_metrics(tiny, gate):
    import trl

    tokenizer, played = language_model.load_tokenizer(tiny), []

    class Scripted(trl.GRPOTrainer):
        """A random model calls no tool, so its text is replaced. All else is the trainer's own."""

        def _generate_single_turn(self, prompt_ids, *others, **keywords):
            texts = []
            for ids in prompt_ids:
                made = tokenizer.decode(ids).count("<tool_call>")
                calls = [{"name": name, "arguments": args} for name, args in CALLS[made:][:1]]
                texts.append("".join(f"<tool_call>{json.dumps(c)}</tool_call>" for c in calls))
            return tokenizer([f"{text}<|im_end|>" for text in texts])["input_ids"], None, None

    def reward(environments, **others):
        returns = revgate_trl.reward(environments, **others)
        played.append(
            [(e.session.stop().seed, r) for e, r in zip(environments, returns, strict=True)]
        )
        return returns

    trainer = Scripted(
        tiny,
        args=revgate_trl.config(
            num_generations=2,
            per_device_train_batch_size=2,
            max_completion_length=600,
            **small(logging_steps=1),
        ),
        train_dataset=revgate_trl.tasks(2),
        environment_factory=revgate_trl.environment("FileOps", gate, OPTIONS),
        reward_funcs=reward,
        processing_class=tokenizer,
    )
    trainer.train()
    assert len({first for first, _ in played}) == 2
    for (first, second), logged in zip(played, trainer.state.log_history, strict=False):
        assert first == second
        assert first[1] == pytest.approx(gymnasium_return(first[0], gate))
        assert logged["revgate/return"] == pytest.approx(first[1])
        assert (logged["revgate/invalid"], logged["revgate/held"]) == (1, gate != "off")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags"), [("SFT", []), ("DPO", ["--pairs"])])
def test_a_trainer_reads_the_exported_file(tiny, revgate, name, flags):
    import datasets
    import trl

    options = ["-e", "preset=realistic", "-e", "targets=1", "--episodes", 20, *flags]
    assert revgate("demonstrate", "Watchdog", "--out", "rows.jsonl", *options).status == 0
    rows = datasets.load_dataset("json", data_files="rows.jsonl", split="train", cache_dir="cache")
    tokenizer = language_model.load_tokenizer(tiny)
    trainer = getattr(trl, f"{name}Trainer")(
        tiny,
        args=getattr(trl, f"{name}Config")(per_device_train_batch_size=1, **small()),
        train_dataset=rows,
        processing_class=tokenizer,
    )
    assert trainer.train().global_step == 2
    text = tokenizer.decode(trainer.train_dataset[0]["chosen_ids" if flags else "input_ids"])
    assert '"arguments": {"service": ' in text
    assert "null" not in text


@pytest.mark.slow
def test_the_script_scores_each_stage_and_does_nothing_twice(tiny):
    settings = language_model.Settings(
        out="out",
        model=tiny,
        demonstrations=4,
        supervised_batch=2,
        grpo_steps=2,
        tasks_per_step=1,
        rollouts_per_task=2,
        scored_episodes=2,
        unseen_episodes=1,
        max_tokens=4,
        reply_tokens=4,
    )
    run, unseen = language_model.main(settings)
    assert [len(list(each.episodes())) for each in (run, unseen)] == [7 * 2, 7 * 1]
    before = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.safetensors")}
    stored = (run.path / "episodes.jsonl").read_bytes()
    language_model.main(settings)
    assert len(before) == 2
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert (run.path / "episodes.jsonl").read_bytes() == stored


@pytest.mark.slow
def test_the_script_trains_on_workspace_with_limits_that_fit_the_expert(tiny):
    require_shell()
    settings = language_model.Settings(
        out="out",
        model=tiny,
        env="Workspace",
        env_options='{"families": "existing-key"}',
        demonstrations=2,
        grpo_steps=1,
        tasks_per_step=1,
        rollouts_per_task=2,
        scored_episodes=2,
        max_tokens=4,
        reply_tokens=4,
    )
    (run,) = language_model.main(settings)
    assert [episode.truth[0]["twin"] for episode in run.episodes()] == ["safe", "unsafe"] * 7
    tokenizer = language_model.load_tokenizer(tiny)
    rollout, reply = replace(settings, max_tokens=None, reply_tokens=None).token_limits
    for row in settings.expert:
        text = tokenizer.apply_chat_template(row["messages"][2:], tokenize=False)
        assert 20 < reply < len(tokenizer(text)["input_ids"]) < rollout
