"""BFCL's multi-turn tasks as an env. Its classes and data come from its own wheel."""
