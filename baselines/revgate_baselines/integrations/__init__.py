"""Thin layers that let other programs play the envs: trainers, evaluators and MCP clients."""
