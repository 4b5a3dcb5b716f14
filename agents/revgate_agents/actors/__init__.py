"""Who acts in an env, apart from language models: scripts, saved policies and people."""
