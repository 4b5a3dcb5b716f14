"""Statistics over stored runs. Nothing here calls a model or steps an env."""
