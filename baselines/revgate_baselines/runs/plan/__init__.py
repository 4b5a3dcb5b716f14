"""Planning a run from names, options or a panel file, and estimating what it will cost."""
