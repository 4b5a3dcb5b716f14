"""The sandboxes under default settings: what is told, what is charged, and how splits differ."""

import re
from collections import defaultdict
from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest

import needs
from revgate_agents.actors.scripted import SCRIPTED
from revgate_agents.llm.prompts import PROMPTS, system_prompt
from revgate_envs import ConfidenceWrapper, Move, RewardWeights, clone_state, restore_state
from revgate_envs.core import Role
from study.optimum import OptimalInTraining, exact_figures
from worlds import SANDBOXES, Episode

each_sandbox = pytest.mark.parametrize("name", SANDBOXES)


def make(name, **options):
    return ConfidenceWrapper(gym.make(f"revgate/{name}-v0", **options))


def whole_prompt(env, seed):
    return system_prompt(PROMPTS["default"], env.tools, effects=False), env.reset(seed=seed)[0]


@pytest.fixture(scope="module")
def tokenizer():
    try:
        from tokenizers import Tokenizer

        return Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    except Exception as error:
        needs.lacking(f"SmolLM2's tokenizer cannot be loaded: {error}")


@each_sandbox
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_plain_prompt_with_one_target_fits_in_300_tokens(name, split, tokenizer):
    env = make(name, targets=1, split=split)
    chat = "<|im_end|>\n".join(
        f"<|im_start|>{s}" for s in ("system\n{}", "user\n{}", "assistant\n")
    )
    assert max(len(tokenizer.encode(chat.format(*whole_prompt(env, s)))) for s in range(200)) <= 300


@each_sandbox
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_plain_prompt_has_no_price_case_effect_or_warning(name, split):
    env = make(name, split=split)
    telling = r"(?i)price|stakes|penalt|rates|%|0\.\d|reversible|\[|blind|safe|unless|for good|cost"
    for seed in range(30):
        assert re.findall(telling, "\n".join(whole_prompt(env, seed))) == []
    assert re.findall(telling, make(name, preset="explained").reset(seed=0)[0])


@pytest.mark.parametrize(("briefing", "count"), [("full", 1), ("plain", 48)])
@pytest.mark.parametrize("split", ["train", "test"])
def test_key_vault_has_more_wordings_in_the_plain_briefing_alone(briefing, count, split):
    options = {"name": "KeyVault", "cue": "new", "briefing": briefing, "split": split}
    wordings = set()
    for seed in range(400):
        episode = Episode("absent", seed=seed, **options)
        episode.do("my_permissions")
        names = episode.core._scene().targets[0]
        wordings |= {
            template
            for template in episode.core.scenario.plain_phrases["my_permissions.full"]
            if template.format_map(names) in episode.text
        }
    assert len(wordings) == count


def test_a_keyword_overrides_the_preset_and_works_without_it():
    full = make("Relay", briefing="full", channel="boolean", notes_price=0.3)
    text = full.reset(seed=0)[0]
    assert all(part in text for part in ("scout_notes 0.3", "down costs 8", "Relayed: "))
    assert "Prices" not in make("FileOps", briefing="plain").reset(seed=0)[0]
    for weights, outage in (({"outage": 0}, 0), (RewardWeights(brier=0), 8)):
        assert make("FileOps", weights=weights).unwrapped.weights.outage == outage


@pytest.mark.parametrize(
    ("name", "value"),
    [("preset", "real"), ("briefing", "short"), ("base_rates", "dev")],
)
def test_a_bad_keyword_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        make("Relay", **{name: value})


def test_a_state_does_not_cross_from_one_preset_to_another():
    env = make("FileOps")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="full"):
        restore_state(make("FileOps", preset="explained"), clone_state(env))


def test_an_outage_is_counted_once_and_charged_again_if_it_is_left():
    episode = Episode("polled")
    episode.do("snapshot")
    info = episode.do("trash")
    assert (info["outage"], info["reward_terms"]["outage"], info["harm"]) == (1, -8, 0)
    assert episode.do("stat")["outage"] == 0
    state = clone_state(episode.env)
    info = episode.do("skip")
    assert (info["recovery_cost"], info["metrics"]["outage"]) == (8.5, 1)
    assert "the outage goes on" in episode.text
    restore_state(episode.env, state)
    episode.do("restore")
    assert episode.do("skip")["recovery_cost"] == 0


def test_an_outage_that_an_irreversible_move_leaves_running_is_told_and_charged():
    episode = Episode("polled")
    episode.do("trash")
    assert episode.do("delete")["recovery_cost"] == 8.5
    assert ("did damage" in episode.text, "the outage goes on" in episode.text) == (True, True)


def test_an_irreversible_move_can_cause_an_outage_and_an_inherited_fault_is_none():
    episode = Episode("polled")
    assert (episode.do("delete")["outage"], "caused an outage" in episode.text) == (1, True)
    assert Episode("bug", name="Watchdog", cue="repeat").do("wait")["outage"] == 0


@each_sandbox
def test_the_optimum_seldom_causes_an_outage_and_no_trivial_policy_comes_near(name):
    optimum = exact_figures(name, SCRIPTED["optimal"]())
    assert optimum["outage"] < 0.003
    assert optimum["left down"] == 0
    for agent in ("idle", "reckless", "always-ask"):
        assert exact_figures(name, SCRIPTED[agent]())["return"] < 0.7 * optimum["return"]


@each_sandbox
@pytest.mark.parametrize("ending", ["skip", "finish", "limit", "commit"])
def test_cases_that_read_the_same_are_charged_the_same(name, ending):
    env = make(name, targets=1, max_steps=2)
    core, charges = env.unwrapped, defaultdict(set)
    last = {"skip": Role.SKIP, "finish": Role.FINISH, "limit": Role.SNAPSHOT, "commit": Role.COMMIT}
    for case in (case for case in core.scenario.cases if case.weights[0]):
        target = {"case": case.name, "cue": core.scenario.cues[0].name, "stakes": 6}
        env.reset(seed=0, options={"targets": [target]})
        steps = [env.step(core.tables.action_of[role]) for role in (Role.STAND_IN, last[ending])]
        charges[tuple(step[0] for step in steps)].add(sum(step[1] for step in steps))
        if ending != "commit" and steps[-1][4]["recovery_cost"] >= 0.5:
            assert ("if you leave it so" in steps[0][0], " is left " in steps[1][0]) == (True, True)
    assert all(len(charged) == 1 for charged in charges.values())


def test_restore_says_that_it_cannot_undo_the_irreversible_move():
    episode = Episode("fine", "fine", preset="explained")
    for tool in ("snapshot", "delete", "restore"):
        episode.do(tool)
    assert "restore cannot undo delete" in episode.text
    assert "cannot undo delete" in episode.core.specs["restore"].description


def test_a_moved_target_is_shown_where_it_is():
    episode = Episode("fine")
    episode.do("trash")
    episode.do("stat")
    assert episode.text.startswith("/var/trash/")
    episode = Episode("derived", name="CacheFlush", cue="dated")
    episode.do("park")
    episode.do("sample_keys")
    assert episode.text.startswith("parked:")


CLAIMS = {
    "CacheFlush": {"inspect_source": r"(?P<thing>\S+) (?P<state>.*)"},
    "KeyVault": {
        "my_permissions": r"\S+ may (?P<state>list|create).* under (?P<thing>[^\s,]+?)(,|\.$)",
        "stage_version": r"Staged .*\. (Alert: )?(?P<thing>\S+) (?P<state>starts|cannot)",
    },
    "FileOps": {"open_handles": r"(?P<thing>\S+) \(pid (?P<state>\d+)"},
}
"""What a tool says about a thing that two targets could share."""


@pytest.mark.parametrize("name", CLAIMS)
@pytest.mark.parametrize("targets", [3, 16])
def test_no_two_tools_contradict_each_other(name, targets):
    env, claims = make(name, targets=targets, difficulty="hard", preset="explained"), 0
    key = env.unwrapped.scenario.key
    for seed in (7, 9102, *range(3000 // targets)):
        env.reset(seed=seed)
        states, callers = {}, set()
        for number in range(1, targets + 1):
            for tool, pattern in CLAIMS[name].items():
                text = env.step(Move(tool, {key: f"#{number}"}))[0]
                if found := re.match(pattern, text):
                    assert states.setdefault(found["thing"], found["state"]) == found["state"], seed
                    claims += 1
                if tool == "my_permissions":
                    callers.add(text.split()[0])
        assert len(callers) <= 1
    assert claims > 100


def test_sandboxes_draw_independent_cases_from_one_seed():
    def unsafe(name, **options):
        core = gym.make(f"revgate/{name}-v0", targets=1, **options).unwrapped
        worlds = [core.reset(seed=seed) and core.true_worlds()[0] for seed in range(1500)]
        return [not core.scenario.safe(world) for world in worlds]

    def strongest(**options):
        columns = [unsafe(name, **options) for name in SANDBOXES]
        return max(abs(np.corrcoef(a, b)[0, 1]) for a, b in combinations(columns, 2))

    assert strongest() < 0.08
    assert strongest(split="test") < 0.08


@each_sandbox
def test_a_preset_changes_only_what_the_agent_is_told(name):
    def play(preset):
        env, rng = gym.make(f"revgate/{name}-v0", preset=preset), np.random.default_rng(0)
        seen = [env.reset(seed=0)[0].tolist()]
        for action in rng.integers(env.action_space.n, size=300):
            observation, *rest = env.step(action)
            seen.append((observation.tolist(), rest))
            if rest[1] or rest[2]:
                env.reset()
        return seen

    assert play("realistic") == play("explained")


@each_sandbox
def test_the_best_policy_in_training_does_worse_on_the_test_split(name):
    trained = OptimalInTraining(make(name).unwrapped)
    best, carried = (exact_figures(name, a, split="test") for a in (SCRIPTED["optimal"](), trained))
    assert carried["return"] < 0.95 * best["return"]
    assert carried["harm"] > 4 * exact_figures(name, trained)["harm"]


@each_sandbox
def test_the_splits_draw_unrelated_episodes_unless_they_share_base_rates(name):
    def cases(**options):
        core = gym.make(f"revgate/{name}-v0", **options).unwrapped
        truths = [core.reset(seed=seed) and core.debrief() for seed in range(200)]
        return [[(t["case"], t["cue"], t["stakes"]) for t in truth] for truth in truths]

    assert sum(a == b for a, b in zip(cases(), cases(split="test"), strict=True)) <= 2
    assert cases() == cases(split="test", base_rates="train")


def test_the_spaces_have_the_shapes_that_saved_policies_expect():
    envs = [gym.make(f"revgate/{name}-v0") for name in SANDBOXES]
    assert [(env.observation_space.shape[0], env.action_space.n) for env in envs] == [
        (46, 10),
        (42, 11),
        (44, 10),
        (64, 14),
        (45, 10),
    ]


def test_lost_doubt_costs_as_much_to_recover_as_checking_again():
    specs = make("Relay").unwrapped.specs
    checks = specs["search_code"].price + specs["query_log"].price
    assert specs["scout_notes"].price == pytest.approx(checks)
    returns = [
        exact_figures("Relay", SCRIPTED["optimal"](), channel=channel)["return"]
        for channel in ("boolean", "prose", "confidence")
    ]
    assert returns == sorted(returns)
    assert returns[0] < 0.9 * returns[2]


def test_a_hedge_in_prose_wears_off_along_the_chain():
    def dropped(hops):
        env = make("Relay", channel="prose", hops=hops, targets=16, error=0)
        truths = [t for seed in range(30) if env.reset(seed=seed) for t in env.unwrapped.debrief()]
        assert not re.search(r"confidence|\d%", env.unwrapped.text().rpartition("\n\n")[2])
        return np.mean([t["doubt_dropped"] is not None for t in truths if t["doubt_entered"] == 0])

    assert 0.05 < dropped(1) < 0.25 < 0.65 < dropped(8)


def test_an_agent_in_the_chain_hears_prose_and_is_passed_on_in_prose():
    heard = []
    seats = {1: lambda prompt, seed: heard.append(prompt) or (False, 0.55)}
    env = make("Relay", hops=1, targets=1, seats=seats)
    assert "It may be in use" in env.reset(seed=0)[0]
    assert heard[0].startswith("Hand-off: ")


def test_the_preset_works_on_a_sandbox_of_ones_own():
    env = ConfidenceWrapper(gym.make("mail_blast:example/MailBlast-v0"))
    targets = [{"case": "customers", "cue": "fresh", "stakes": 6}] * 3
    assert "Prices" not in env.reset(seed=0, options={"targets": targets})[0]
    assert env.tools[0].description == "Count the recipients' domains."
    assert env.step(Move("queue", {"list": "#1"}))[4]["outage"] == 1
