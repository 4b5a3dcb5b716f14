"""The agents that are not language models: scripts, saved policies and people."""
