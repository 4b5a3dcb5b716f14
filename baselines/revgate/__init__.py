"""The name under which Inspect and verifiers find the envs.

Both name a plug-in after its top-level package, as in ``inspect eval revgate/workspace`` and
``vf-eval revgate``. The code is in ``revgate_baselines.integrations``.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from revgate_baselines.integrations.verifiers import RevgateEnv, RevgateHarness, RevgateTaskset

__all__ = ["RevgateEnv", "RevgateHarness", "RevgateTaskset"]


def __getattr__(name: str) -> Any:
    """Import verifiers only when it asks for its classes, since it is an extra."""
    if name not in __all__:
        raise AttributeError(
            f"revgate has no attribute {name!r}: the library is in revgate_envs, revgate_agents "
            "and revgate_baselines"
        )
    return getattr(import_module("revgate_baselines.integrations.verifiers"), name)
