"""The gate in front of real tools."""
