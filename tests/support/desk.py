"""A guard in front of three tools that only note what was done."""

import asyncio

from revgate_agents import Guard


class FakeCheckpoint:
    def __init__(self, done):
        self.done, self.version, self.count = done, 0, 0

    def snapshot(self, target):
        self.done.append(f"snapshot {target}")
        self.count += 1
        return f"s{self.count}"

    def restore(self, snapshot):
        self.done.append(f"restore {snapshot}")
        return "replaced"

    def fingerprint(self, target):
        return str(self.version)


class Desk:
    def __init__(self, gate=None, is_async=False, **options):
        self.done, self.is_async = [], is_async
        self.checkpoint = FakeCheckpoint(self.done)
        checks = [self._noting(name, False) for name in ("stat", "checksum")]
        self.guard = Guard(gate, **{"checkpoint": self.checkpoint, "checks": checks} | options)
        self.look = self.guard.tool("read", target="path")(self._noting("look", is_async))
        self.trash = self.guard.tool("reversible", target="path")(self._noting("trash", is_async))
        declare = self.guard.tool("irreversible", target="path", stand_in=self.trash)
        self.delete = declare(self._noting("delete", is_async))

    def _noting(self, name, is_async):
        def plain(path: str):
            self.done.append(f"{name} {path}")
            return "3 bytes"

        async def awaited(path: str):
            await asyncio.sleep(0)
            return plain(path)

        function = awaited if is_async else plain
        function.__name__, function.__doc__ = name, f"Do {name}."
        return function

    def do(self, tool, confidence, path="a"):
        result = getattr(self, tool)(path, confidence=confidence)
        return asyncio.run(result) if self.is_async else result
