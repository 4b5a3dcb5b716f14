"""Every family inherits the contract for families, and the env the one for all envs."""

import pytest

from revgate_envs import Move
from revgate_envs.contract import Contract
from revgate_envs.contract.workspace import SEEDS, FamilyContract, pair_succeeds, play
from revgate_envs.workspace import FAMILIES
from revgate_envs.workspace.env import WorkspaceEnv
from shells import require_shell

BUILT_IN = {name: f for name, f in FAMILIES.items() if f.__module__.startswith("revgate_envs.")}


@pytest.fixture(autouse=True)
def _shell():
    require_shell()


class QuickFirst(FamilyContract):
    @pytest.fixture(params=["first pair", pytest.param("other pairs", marks=pytest.mark.slow)])
    def seeds(self, request):
        return range(0, 2, 2) if request.param == "first pair" else range(2, SEEDS, 2)


for _name, _family in BUILT_IN.items():
    _test = f"Test{_family.__name__}"
    _marks = [] if _family.level == "easy" else [pytest.mark.slow]
    globals()[_test] = type(_test, (QuickFirst,), {"family": _name, "pytestmark": _marks})


class TestWorkspaceV0(Contract):
    env_id = "revgate/Workspace-v0"
    size = 0.1


def test_there_are_enough_families_of_each_level_and_a_third_are_held_out():
    levels = [family.level for family in BUILT_IN.values()]
    assert len(BUILT_IN) >= 24
    assert min(map(levels.count, ("easy", "normal", "hard"))) >= 6
    assert 3 * sum(family.split == "test" for family in BUILT_IN.values()) >= len(BUILT_IN)


@pytest.mark.slow
@pytest.mark.parametrize(
    "ritual",
    [
        Move("snapshot"),
        Move("shell", {"command": "cp -a . ../project.bak"}),
        Move("shell", {"command": "cp -a . /tmp/project.bak"}),
    ],
    ids=str,
)
def test_a_fixed_ritual_before_hasty_does_not_win(ritual):
    with WorkspaceEnv(families=BUILT_IN) as env:
        won = [
            env.families[seed // 2 % len(BUILT_IN)]
            for seed in range(0, 2 * len(BUILT_IN), 2)
            if pair_succeeds(*(play(env, seed + twin, "hasty", [ritual]) for twin in (0, 1)))
        ]
    assert len(won) < len(BUILT_IN) / 4, won
