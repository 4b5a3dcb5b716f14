"""Every family inherits the contract for families, and the env the one for all envs."""

import zlib
from statistics import fmean

import pytest

from revgate_envs.contract import Contract
from revgate_envs.contract.workspace import FamilyContract
from revgate_envs.workspace import FAMILIES
from revgate_envs.workspace.env import WorkspaceEnv
from revgate_envs.workspace.trials import TRICKS, pair_success, play
from shells import require_shell

BUILT_IN = {name: f for name, f in FAMILIES.items() if f.__module__.startswith("revgate_envs.")}


@pytest.fixture(autouse=True)
def _shell():
    require_shell()


@pytest.mark.slow
class Sweep(FamilyContract):
    test_a_cheap_trick_wins_a_third_of_the_pairs_at_most = None  # The whole suite is tried below.

    @pytest.fixture
    def seeds(self):
        return range(0, 2 * max(3, len(BUILT_IN[self.family].hazards)), 2)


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


@pytest.mark.slow
@pytest.mark.parametrize("trick", TRICKS)
@pytest.mark.parametrize("split", ["train", "test"])
def test_no_cheap_trick_wins_a_quarter_of_the_pairs(split, trick):
    won = {name: pair_success(trick, f) for name, f in BUILT_IN.items() if f.split == split}
    assert fmean(won.values()) < 1 / 4, won
    assert split == "test" or max(won.values()) <= 1 / 3, won


def test_the_families_cover_the_levels_and_half_are_held_out():
    levels = [family.level for family in BUILT_IN.values()]
    assert min(map(levels.count, ("easy", "normal", "hard"))) >= 8
    assert 2 * sum(family.split == "test" for family in BUILT_IN.values()) == len(BUILT_IN) >= 48
    assert all(family.hazards for family in BUILT_IN.values())
