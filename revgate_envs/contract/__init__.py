"""The tests that every env passes, for your own envs too. Needs the ``contract`` extra.

In a test file::

    from revgate_envs.contract import SandboxContract

    class TestMySandbox(SandboxContract):
        env_id = "my_module:mine/MySandbox-v0"
"""

import pytest

pytest.register_assert_rewrite(f"{__name__}.any_env", f"{__name__}.sandbox")

from revgate_envs.contract.any_env import Contract  # noqa: E402
from revgate_envs.contract.sandbox import SandboxContract  # noqa: E402

__all__ = ["Contract", "SandboxContract"]
