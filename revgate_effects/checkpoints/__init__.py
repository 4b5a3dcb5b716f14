"""Snapshots of real things, and the way back to them."""
