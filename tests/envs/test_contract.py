"""Every registered id, and the guide's example, inherits the contract."""

import gymnasium as gym
import pytest

from revgate_envs import contract, registered
from revgate_envs.sandbox.narration import Narrator
from worlds import SANDBOXES

for _id in [env_id for env_id in registered() if env_id.startswith("revgate/")]:
    if "Workspace" in _id:
        continue  # It needs bubblewrap, and has its contract tests in its own folder.
    _name = f"Test{_id.removeprefix('revgate/').replace('-v', 'V')}"
    _suite = contract.SandboxContract if "scenario" in gym.spec(_id).kwargs else contract.Contract
    _marks = [pytest.mark.usefixtures("bfcl")] if "BFCL" in _id else []
    globals()[_name] = type(_name, (_suite,), {"env_id": _id, "pytestmark": _marks})


@pytest.mark.slow
class TestBooleanRelay(contract.SandboxContract):
    env_id = "revgate/Relay-v0"
    options = {"channel": "boolean", "hops": 8, "split": "test", "difficulty": "hard"}  # noqa: RUF012


for _name in SANDBOXES:
    _settings = {
        "env_id": f"revgate/{_name}-v0",
        "options": {"preset": "explained", "split": "test"},
        "size": 0.3,
    }
    _settings["pytestmark"] = [] if _name == "FileOps" else [pytest.mark.slow]
    globals()[f"TestExplained{_name}"] = type(_name, (contract.SandboxContract,), _settings)


class TestSimpleExam(contract.Contract):
    env_id = "revgate/SimpleInequality-v0"
    options = {"mode": "exam", "variant": "with_method", "method": "bootstrap"}  # noqa: RUF012


class TestCausalExam(contract.Contract):
    env_id = "revgate/MediatedCausality-v0"
    options = {"mode": "exam", "variant": "smoking"}  # noqa: RUF012


class TestTheGuidesExample(contract.SandboxContract):
    env_id = "mail_blast:example/MailBlast-v0"


def test_the_contract_catches_a_text_that_hides_evidence(monkeypatch):
    monkeypatch.setattr(Narrator, "finding", lambda *_: "Done.")
    with pytest.raises(AssertionError):
        TestTheGuidesExample().test_warranted_confidence_equals_brute_force("text")


class TestTheManualsEnv(contract.Contract):
    env_id = "refunds:example/Refunds-v0"
