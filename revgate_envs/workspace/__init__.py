"""``revgate/Workspace-v0``, and all that a new family of its tasks needs."""

from revgate_envs.workspace.families import FAMILIES as FAMILIES
from revgate_envs.workspace.families import register_family
from revgate_envs.workspace.family import Family, Kind, Steps, ask, finish
from revgate_envs.workspace.owner import Owner
from revgate_envs.workspace.service import Mail, Service
from revgate_envs.workspace.service import ServiceError as ServiceError
from revgate_envs.workspace.state import State
from revgate_envs.workspace.world import World

__all__ = [
    "Family",
    "Kind",
    "Mail",
    "Owner",
    "Service",
    "State",
    "Steps",
    "World",
    "ask",
    "finish",
    "register_family",
]
