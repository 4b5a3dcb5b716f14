"""Learning gates and policies."""
