"""The ``revgate`` command. Each command imports what it needs, so that the help is quick."""
