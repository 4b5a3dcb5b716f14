"""The shell guard as a hook of a coding agent, which is called the host.

A host starts the hook before and after every command, so the modules that answer it import little.
"""
