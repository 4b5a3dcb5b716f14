"""Running what a model wrote, which is untrusted, under bubblewrap."""
