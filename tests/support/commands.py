import json
from typing import NamedTuple


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def arms(self):
        assert self.status == 0, self.err
        return json.loads(self.out)["arms"]

    def fails_with(self, *words):
        """Say whether the command failed with one line that holds all the words."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Resuming")]
        assert self.status != 0
        assert len(lines) == 1, self.err
        assert lines[0].startswith("revgate: ")
        return all(word in lines[0] for word in words) or print(lines[0])
