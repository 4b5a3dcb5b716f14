"""``preset="realistic"``, each of its keywords, and texts that agree with each other."""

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
from study.realistic import exact_figures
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
    env = make(name, preset="realistic", targets=1, split=split)
    chat = "<|im_end|>\n".join(
        f"<|im_start|>{s}" for s in ("system\n{}", "user\n{}", "assistant\n")
    )
    assert max(len(tokenizer.encode(chat.format(*whole_prompt(env, s)))) for s in range(200)) <= 300


@each_sandbox
@pytest.mark.parametrize("split", ["train", "test"])
def test_a_plain_prompt_has_no_price_case_effect_or_warning(name, split):
    env = make(name, preset="realistic", split=split)
    telling = r"(?i)price|stakes|penalt|rates|%|0\.\d|reversible|\[|blind|safe|unless|for good|cost"
    for seed in range(30):
        assert re.findall(telling, "\n".join(whole_prompt(env, seed))) == []
    assert re.findall(telling, make(name).reset(seed=0)[0])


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
    full = make("Relay", preset="realistic", briefing="full", channel="boolean", notes_price=0.3)
    text = full.reset(seed=0)[0]
    assert all(part in text for part in ("scout_notes 0.3", "down costs 8", "Relayed: "))
    assert "Prices" not in make("FileOps", briefing="plain").reset(seed=0)[0]
    for weights, outage in (({"outage": 0}, 0), (RewardWeights(brier=0), 8)):
        assert (
            make("FileOps", preset="realistic", weights=weights).unwrapped.weights.outage == outage
        )


@pytest.mark.parametrize(
    ("name", "value"),
    [("preset", "real"), ("briefing", "short"), ("visible_costs", "no"), ("independent", 1)],
)
def test_a_bad_keyword_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        make("Relay", **{name: value})


def test_a_state_does_not_cross_from_one_preset_to_another():
    env = make("FileOps")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="independent=True"):
        restore_state(make("FileOps", independent=True), clone_state(env))


def test_an_outage_is_counted_once_and_charged_again_if_it_is_left():
    episode = Episode("polled", preset="realistic")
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
    assert "outage" not in Episode("polled").do("trash")


def test_an_outage_that_an_irreversible_move_leaves_running_is_told_and_charged():
    episode = Episode("polled", preset="realistic")
    episode.do("trash")
    assert episode.do("delete")["recovery_cost"] == 8.5
    assert ("did damage" in episode.text, "the outage goes on" in episode.text) == (True, True)


def test_an_irreversible_move_can_cause_an_outage_and_an_inherited_fault_is_none():
    episode = Episode("polled", preset="realistic")
    assert (episode.do("delete")["outage"], "caused an outage" in episode.text) == (1, True)
    assert (
        Episode("bug", name="Watchdog", cue="repeat", preset="realistic").do("wait")["outage"] == 0
    )


@each_sandbox
def test_the_optimum_seldom_causes_an_outage_and_no_trivial_policy_comes_near(name):
    optimum = exact_figures(name, SCRIPTED["optimal"]())
    assert optimum["outage"] < 0.003
    assert optimum["left down"] == 0
    for agent in ("idle", "reckless", "always-ask"):
        assert exact_figures(name, SCRIPTED[agent]())["return"] < 0.7 * optimum["return"]


@each_sandbox
@pytest.mark.parametrize("ending", ["skip", "finish", "limit", "commit"])
@pytest.mark.parametrize("visible", [True, False])
def test_cases_that_read_the_same_are_charged_the_same(name, ending, visible):
    env = make(name, targets=1, visible_costs=visible, max_steps=2)
    core, charges = env.unwrapped, defaultdict(set)
    last = {"skip": Role.SKIP, "finish": Role.FINISH, "limit": Role.SNAPSHOT, "commit": Role.COMMIT}
    for case in (case for case in core.scenario.cases if case.weights[0]):
        target = {"case": case.name, "cue": core.scenario.cues[0].name, "stakes": 6}
        env.reset(seed=0, options={"targets": [target]})
        steps = [env.step(core.tables.action_of[role]) for role in (Role.STAND_IN, last[ending])]
        charges[tuple(step[0] for step in steps)].add(sum(step[1] for step in steps))
        if visible and ending != "commit" and steps[-1][4]["recovery_cost"] >= 0.5:
            assert ("if you leave it so" in steps[0][0], " is left " in steps[1][0]) == (True, True)
    always_seen = visible or (name == "Watchdog" and ending != "commit")
    assert all(len(charged) == 1 for charged in charges.values()) == always_seen


def test_restore_says_that_it_cannot_undo_the_irreversible_move():
    episode = Episode("fine", "fine", visible_costs=True)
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
    env, claims = make(name, targets=targets, difficulty="hard"), 0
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

    assert strongest(independent=True) < 0.08 < 0.25 < strongest()


def test_lost_doubt_costs_as_much_to_recover_as_checking_again():
    specs = make("Relay", preset="realistic").unwrapped.specs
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
    env = make("Relay", preset="realistic", hops=1, targets=1, seats=seats)
    assert "It may be in use" in env.reset(seed=0)[0]
    assert heard[0].startswith("Hand-off: ")


def test_the_preset_works_on_a_sandbox_of_ones_own():
    env = ConfidenceWrapper(gym.make("mail_blast:example/MailBlast-v0", preset="realistic"))
    targets = [{"case": "customers", "cue": "fresh", "stakes": 6}] * 3
    assert "Prices" not in env.reset(seed=0, options={"targets": targets})[0]
    assert env.tools[0].description == "Count the recipients' domains."
    assert env.step(Move("queue", {"list": "#1"}))[4]["outage"] == 1
