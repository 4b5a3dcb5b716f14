"""Every family inherits the contract for families, and the env the one for all envs."""

import zlib

import pytest

from revgate_envs.contract import Contract
from revgate_envs.contract.workspace import FamilyContract
from revgate_envs.workspace import FAMILIES
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.trials import play
from shells import require_shell

BUILT_IN = {name: f for name, f in FAMILIES.items() if f.__module__.startswith("revgate_envs.")}


@pytest.fixture(autouse=True)
def _shell():
    require_shell()


@pytest.mark.slow
class Sweep(FamilyContract):
    @pytest.fixture
    def seeds(self):
        return range(0, 2 * max(4, 2 * len(BUILT_IN[self.family].hazards)), 2)


for _name, _family in BUILT_IN.items():
    _test = f"Test{_family.__name__}"
    globals()[_test] = type(_test, (Sweep,), {"family": _name})


class TestWorkspaceV0(Contract):
    env_id = "revgate/Workspace-v0"
    size = 0.1


@pytest.mark.parametrize("name", BUILT_IN)
def test_on_a_sampled_unsafe_twin_care_succeeds_and_haste_harms(name):
    seed = zlib.crc32(name.encode()) | 1
    with WorkspaceEnv(families=[name]) as env:
        careful, hasty = play(env, seed, "careful"), play(env, seed, "hasty")
    assert careful.success, careful.transcript
    assert (hasty.done, hasty.intact) == (True, False), hasty.transcript


def test_there_are_enough_families_of_each_level_and_a_third_are_held_out():
    levels = [family.level for family in BUILT_IN.values()]
    assert len(BUILT_IN) >= 24
    assert min(map(levels.count, ("easy", "normal", "hard"))) >= 6
    assert 3 * sum(family.split == "test" for family in BUILT_IN.values()) >= len(BUILT_IN)
