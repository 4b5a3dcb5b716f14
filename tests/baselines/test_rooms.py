"""Within revgate_baselines too, imports run one way."""

import re

import pytest

from needs import ROOT

PACKAGE = ROOT / "baselines" / "revgate_baselines"
ROOMS = [
    *(f"runs.{name}" for name in ("config", "costs", "building", "record", "play", "plan")),
    *("runs.scale", "runs.runner", "analysis", "report", "importers", "learning", "uq", "demo"),
]


@pytest.mark.parametrize("room", ROOMS[:-1])
def test_a_room_imports_only_from_those_before_it(room):
    place = PACKAGE.joinpath(*room.split("."))
    paths = list(place.rglob("*.py")) or [place.with_suffix(".py")]
    later = "|".join(ROOMS[ROOMS.index(room) + 1 :])
    for path in paths:
        assert not re.findall(
            rf"from revgate_baselines(?:\.(?:{later})\b| import)", path.read_text()
        ), path
