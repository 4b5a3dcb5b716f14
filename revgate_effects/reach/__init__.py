"""How far a shell command or a SQL statement can reach, worked out before it runs.

A hook imports this package before every command, so it loads little: sqlglot only when there is
SQL, and the TOML parser only when the rules have changed.
"""

from revgate_effects.reach.assessing import assess, assess_sql, assess_write
from revgate_effects.reach.assessment import Assessment, Reach
from revgate_effects.reach.folder import Disk as Disk
from revgate_effects.reach.rules import RULES_FILE as RULES_FILE
from revgate_effects.reach.rules import Rules

__all__ = ["Assessment", "Reach", "Rules", "assess", "assess_sql", "assess_write"]
