"""Every registered id, and the guide's example, inherits the contract."""

import pytest

from revgate_envs import contract, registered
from revgate_envs.sandbox.narration import Narrator

for _id in [env_id for env_id in registered() if env_id.startswith("revgate/")]:
    _name = f"Test{_id.removeprefix('revgate/').replace('-v', 'V')}"
    globals()[_name] = type(_name, (contract.SandboxContract,), {"env_id": _id})


class TestBooleanRelay(contract.SandboxContract):
    env_id = "revgate/Relay-v0"
    options = {"channel": "boolean", "hops": 8, "split": "test", "difficulty": "hard"}  # noqa: RUF012


class TestTheGuidesExample(contract.SandboxContract):
    env_id = "mail_blast:example/MailBlast-v0"


def test_the_contract_catches_a_text_that_hides_evidence(monkeypatch):
    monkeypatch.setattr(Narrator, "finding", lambda *_: "Done.")
    with pytest.raises(AssertionError):
        TestTheGuidesExample().test_warranted_confidence_equals_brute_force("text")
