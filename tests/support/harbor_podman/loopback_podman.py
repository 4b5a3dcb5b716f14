"""A Harbor environment that calls podman directly, and gives a container no network.

Harbor's own goes through podman-compose, which takes seconds for each command. Harbor's Python
imports this, so it has a folder to itself.
"""

import asyncio
import subprocess
import uuid

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities


async def podman(*arguments, seconds=None, check=True):
    done = await asyncio.to_thread(
        subprocess.run,
        ["podman", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
    )
    if check and done.returncode:
        raise RuntimeError(done.stderr)
    return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)


class LoopbackPodman(BaseEnvironment):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords | {"auto_mounting": True})
        self.name = f"revgate-test-{uuid.uuid4().hex}"

    @staticmethod
    def type():
        return "loopback-podman"

    @property
    def capabilities(self):
        return EnvironmentCapabilities(mounted=True)

    def _validate_definition(self):
        assert self.task_env_config.docker_image

    async def start(self, force_build):
        volumes = [
            "--volume={source}:{target}".format(**mount) + (":ro" if mount.get("read_only") else "")
            for mount in self._mounts
        ]
        image = self.task_env_config.docker_image
        options = "--detach", "--network=none", "--pull=never", "--name", self.name
        await podman("run", *options, *volumes, image, "sleep", "infinity")
        await self._upload_environment_dir_after_start()

    async def stop(self, delete):
        await podman("rm", "--force", "--time=0", self.name, check=False)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        options = [f"--env={name}={value}" for name, value in (self._merge_env(env) or {}).items()]
        options += [f"--user={self._resolve_user(user) or 'root'}"]
        options += [f"--workdir={cwd or self.task_env_config.workdir}"]
        line = "exec", *options, self.name, "bash", "-c", command
        return await podman(*line, seconds=timeout_sec, check=False)

    async def upload_file(self, source_path, target_path):
        await podman("cp", source_path, f"{self.name}:{target_path}")

    async def upload_dir(self, source_dir, target_dir):
        await self.upload_file(f"{source_dir}/.", target_dir)

    async def download_file(self, source_path, target_path):
        await podman("cp", f"{self.name}:{source_path}", target_path)

    async def download_dir(self, source_dir, target_dir):
        await self.download_file(f"{source_dir}/.", target_dir)
