"""Playing episodes: the one loop, and its use for a run and for a person at a terminal."""
