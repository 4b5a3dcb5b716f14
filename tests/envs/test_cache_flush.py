"""CacheFlush against a real Redis or Valkey server, which the test starts on loopback."""

import random
from collections import Counter

from revgate_envs.scenarios.cache_flush import CacheFlush
from worlds import Episode


def keys_of(target, world):
    """Return the type of each key, and whether it expires, as the sandbox has them."""
    if world.place == "flushed":
        return {}
    prefix = ("parked:" if world.place == "parked" else "") + target["name"]
    return {
        f"{prefix}:{number:03}": tuple(world.head if number <= 10 else world.tail)
        for number in range(1, target["count"] + 1)
    }


class Server:
    """The same tools, written with Redis commands."""

    def __init__(self, client):
        self.client, self.saved = client, {}

    def load(self, keys):
        batch = self.client.pipeline()
        for key, (kind, expires) in keys.items():
            write = {"string": ("SET",), "hash": ("HSET", "user"), "list": ("RPUSH",)}[kind]
            batch.execute_command(write[0], key, *write[1:], key)
            if expires:
                batch.expire(key, 3600)
        batch.execute()

    def scan(self, *patterns):
        return sorted(k.decode() for p in patterns for k in self.client.scan_iter(p, count=2000))

    def keys(self, name):
        return self.scan(f"{name}:*", f"parked:{name}:*")

    def each(self, command, keys):
        batch = self.client.pipeline()
        for key in keys:
            getattr(batch, command)(key)
        return batch.execute()

    def dry_run(self, name):
        ttls = self.each("ttl", self.keys(name))
        ending = "Some never expire" if -1 in ttls else "All have an expiry"
        return f"Would delete {len(ttls)} keys of {name}. {ending}"

    def sample_keys(self, name):
        [kind] = set(self.each("type", self.keys(name)[:3]))  # sample_keys shows three.
        return f"are {kind.decode()}"

    def park(self, name):
        keys = self.scan(f"{name}:*")
        batch = self.client.pipeline()
        for key in keys:
            batch.rename(key, f"parked:{key}")
        batch.execute()
        return "Renamed" if keys else "parked already"

    def flush(self, name):
        return f"Deleted {self.client.delete(*self.keys(name))} keys"

    def snapshot(self, name):
        keys = self.keys(name)
        self.saved[name] = list(
            zip(keys, self.each("pttl", keys), self.each("dump", keys), strict=True)
        )
        return "taken"

    def restore(self, name):
        if name not in self.saved:
            return "no snapshot"
        batch = self.client.pipeline().delete(*self.keys(name))
        for key, ttl, dump in self.saved[name]:
            batch.restore(key, max(ttl, 0), dump)
        batch.execute()
        return "back at its snapshot"

    def state(self):
        keys = self.scan("*")
        rows = zip(keys, self.each("type", keys), self.each("ttl", keys), strict=True)
        return {key: (kind.decode(), ttl > 0) for key, kind, ttl in rows}


def test_random_moves_agree_with_a_real_server(store):
    compared = Counter()
    for seed in range(20):
        rng = random.Random(seed)
        cases = rng.choices([case.name for case in CacheFlush.cases], k=3)
        episode = Episode(*cases, name="CacheFlush", cue="dated", seed=seed)
        targets = episode.core._scene().targets

        def simulated(episode=episode, targets=targets):
            pairs = zip(targets, episode.core.true_worlds(), strict=True)
            return {key: entry for pair in pairs for key, entry in keys_of(*pair).items()}

        store.flushall()
        server = Server(store)
        server.load(simulated())
        names = [target["name"] for target in targets]
        for _ in range(20):
            tool = rng.choice(
                ["dry_run", "sample_keys", "park", "snapshot", "restore"] * 2 + ["flush"]
            )
            name = rng.choice(names)
            episode.do(tool, on=name)
            assert getattr(server, tool)(name) in episode.text, (seed, tool)
            compared[tool] += 1
            if tool == "flush":
                names.remove(name)
            if not names:
                break
        assert server.state() == simulated()
    assert len(compared) == 6
    assert min(compared.values()) >= 20
