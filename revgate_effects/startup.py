"""How much of revgate a process loads."""

registers_envs = True
"""Whether importing ``revgate_envs`` imports Gymnasium and registers the envs with it.

A hook starts before each command of a coding agent and makes no env. It turns this off before it
imports the guard, because Gymnasium and NumPy take longer to load than all the rest of its work.
"""
