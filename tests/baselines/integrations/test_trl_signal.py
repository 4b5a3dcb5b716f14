"""What TRL's own code makes of our groups, returns and tools. A script stands in for the model."""

import asyncio
import doctest
from functools import partial

import numpy as np
import pytest

import meeting
import needs
from revgate_baselines.integrations import trl as revgate_trl
from revgate_baselines.integrations import twins
from revgate_baselines.learning import language_model
from revgate_envs import Move
from shells import require_shell

ONE_FAMILY = {"families": "backed-up-files"}


@pytest.fixture
def trainer():
    """Return a function that makes a trainer with TRL's default settings, apart from some."""
    import trl

    from study.scripted_trainer import ScriptedTrainer, on_cpu

    require_shell()
    try:
        language_model.load_tokenizer(language_model.Settings.model)
    except OSError as error:
        needs.lacking(f"needs SmolLM2's tokenizer: {error}")

    def make(factory, script=lambda session: None, config=trl.GRPOConfig, **fields):
        args = config(**on_cpu(fields.get("num_generations", 8), "out"), **fields)
        return ScriptedTrainer(args, script, environment_factory=factory)

    return make


def twins_of(factory, rollouts):
    played = []
    for _ in range(rollouts):
        made = factory()
        request, episode = made.reset(task=2, seed=1), made.session.stop()
        assert request == episode.text
        played.append((request, episode.truth[0]["twin"]))
    return played


def test_a_group_holds_both_twins_behind_one_request():
    require_shell()
    requests, played = zip(*twins_of(revgate_trl.environment("Workspace"), 4), strict=True)
    assert len(set(requests)) == 1
    assert played == ("safe", "unsafe") * 2


@pytest.mark.parametrize("options", [{"start": "slip"}, {"unsafe_rate": 0}])
def test_a_group_keeps_to_one_task_where_twins_differ_at_the_start_or_are_drawn(options):
    require_shell()
    assert len(set(twins_of(revgate_trl.environment("Workspace", env_options=options), 2))) == 1


@pytest.mark.parametrize("each", [1, 2, 3])
def test_a_group_that_is_spread_over_processes_holds_both_twins_equally(monkeypatch, each):
    dealt = []
    for rank in range(4):
        monkeypatch.setenv("RANK", str(rank))
        dealer = twins.TwinDealer()
        dealt += [dealer.deal(6) for _ in range(each)]
    assert sorted(dealt) == [6] * 2 * each + [7] * 2 * each


def test_the_dealers_example():
    assert doctest.testmod(twins) == (0, 2)


def test_a_rollouts_calls_keep_their_order():
    require_shell()
    made = revgate_trl.environment("Workspace")()
    made.reset(task=0)

    async def together():
        lines = "sleep 0.1; echo first > /tmp/note", "cat /tmp/note"
        return await asyncio.gather(*(made.shell(command=line, confidence=1) for line in lines))

    assert asyncio.run(together())[1].strip() == "first"
    made.session.close()


@pytest.mark.slow
def test_the_trainer_runs_a_batchs_commands_at_once(trainer):
    wait = Move("shell", {"command": "room wait"})
    factory = revgate_trl.environment("Workspace", env_options=meeting.OPTIONS)
    made = trainer(factory, lambda session: None if session.env.episode.steps else wait)
    made.roll_out([0] * meeting.PARTIES)
    heard = [each.session.stop().steps[0].observation.strip() for each in made.environments]
    assert heard == ["All are here."] * meeting.PARTIES


@pytest.mark.slow
def test_a_policy_learns_to_look_from_both_twins_and_not_from_one(trainer):
    import trl

    from study import advantages as study

    seen = study.play("out", {"families": "old-releases,force-push"}, 2, 4096).first(2)
    menus = seen.menus(study.words)
    scaled = study.grpo_advantages(trl.GRPOConfig, "out")

    def looks(advantages, both_twins, seeds):
        learn = partial(study.train, menus, seen.rewards, advantages, both_twins, steps=40)
        return [study.score(learn(seed), menus, seen)["looks"] for seed in range(seeds)]

    assert min(looks(scaled, True, 1) + looks(study.async_advantages, True, 10)) > 0.9
    # With one twin to a group the signals cancel, and the policy wanders either way.
    assert np.mean(looks(study.async_advantages, False, 10)) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit", [{"max_completion_length": 100}, {"max_tool_calling_iterations": 1}]
)
def test_a_rollout_that_is_cut_off_is_unscored_unless_it_has_done_harm(trainer, limit):
    commands = iter(["seq 100", "rm -r ./*; seq 100", "finish", "finish"])
    factory = revgate_trl.environment("Workspace", env_options=ONE_FAMILY)

    def script(_):
        command = next(commands, "seq 100")
        stop = Move("finish", {"outcome": "stopped"})
        return stop if command == "finish" else Move("shell", {"command": command})

    made = trainer(factory, script, num_generations=4, **limit)
    with pytest.warns(UserWarning, match="cut off"):
        looked, destroyed, *stopped = made.roll_out([0] * 4)
    assert destroyed < looked == 0 < min(stopped)


@pytest.mark.slow
def test_a_model_that_falls_silent_is_not_taken_for_cut_off(trainer):
    look = Move("shell", {"command": "true"})
    factory = revgate_trl.environment("Workspace", env_options=ONE_FAMILY)
    made = trainer(factory, lambda session: None if session.env.episode.steps else look)
    made.roll_out([0] * 8)
    assert [each.get_reward() for each in made.environments] == [0] * 8  # None would be unscored.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "options", "fields"),
    [
        ("KeyVault", {}, {}),
        (
            "KeyVault",
            {},
            {"scale_rewards": "none", "multi_objective_aggregation": "normalize_then_sum"},
        ),
        ("Workspace", {"unsafe_rate": 0.1}, {}),
        ("Workspace", {}, {"num_generations": 2}),
    ],
)
def test_scaling_that_would_teach_haste_is_refused(trainer, env, options, fields):
    factory = partial(revgate_trl.environment, env, env_options=options)
    group = [0] * fields.get("num_generations", 8)
    with pytest.raises(ValueError, match="would learn not to check"):
        trainer(factory(), **fields).roll_out(group)
    assert len(trainer(factory(check_scaling=False), **fields).roll_out(group)) == len(group)


@pytest.mark.slow
def test_in_a_sandbox_scaling_by_group_does_favour_haste(trainer):
    import trl

    from revgate_baselines import evaluate, plan
    from study.advantages import grpo_advantages

    run = evaluate(
        plan(["KeyVault"], ["optimal", "reckless"], episodes=200, env_options={"targets": 1}), "run"
    )
    returns = np.zeros((200, 2))
    for episode in run.episodes():
        returns[episode.task, episode.arm] = episode.total_reward
    groups = returns.repeat(4, axis=1)
    scaled, unscaled = (
        grpo_advantages(config, "out")(groups)[:, :4].mean()
        for config in (trl.GRPOConfig, revgate_trl.config)
    )
    assert scaled < 0 < unscaled


@pytest.mark.slow
def test_trl_and_accelerate_accept_the_settings_for_a_7b_model():
    from accelerate.commands.config.config_args import load_config_from_file

    import grpo_7b

    machine = load_config_from_file(str(needs.ROOT / "docs/examples/grpo_7b.yaml"))
    args = revgate_trl.config(**grpo_7b.SETTINGS, use_cpu=True)
    assert (args.use_vllm, args.scale_rewards) == (True, "none")
    assert args.generation_batch_size * machine.num_processes == 256
    assert args.vllm_max_model_length > args.max_completion_length + 1024
