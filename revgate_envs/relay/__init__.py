"""Relay: a sandbox whose cue is a message passed along a chain of agents."""
