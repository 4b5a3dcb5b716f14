"""Recording episodes and model calls, and the folder in which a run keeps them."""
