"""Runs: planning one, playing its episodes, recording them, and spreading the work."""
