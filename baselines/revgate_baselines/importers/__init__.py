"""Turning what other tools have recorded into revgate runs."""
