"""Playing a run's episodes in other processes, here or on a Ray cluster."""
