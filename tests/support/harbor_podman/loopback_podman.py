"""A Harbor environment that starts a container with podman, and gives it no network.

Harbor's own sends each command through podman-compose and podman, which takes most of a trial's
time. This one goes straight to runc. Harbor's Python imports it, so it has a folder to itself.
"""

import asyncio
import io
import subprocess
import tarfile
import uuid

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

_USERS = {"root": ("0:0", "/root"), "dev": ("2000:2000", "/home/dev")}


async def _run(*command, stdin=b"", seconds=None, check=True):
    done = await asyncio.to_thread(
        subprocess.run, list(map(str, command)), input=stdin, capture_output=True, timeout=seconds
    )
    out, err = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
    if check and done.returncode:
        raise RuntimeError(err)
    return ExecResult(stdout=out, stderr=err, return_code=done.returncode)


async def podman(*arguments, **options):
    return await _run("podman", *arguments, **options)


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
        started = await podman("run", *options, *volumes, image, "sleep", "infinity")
        self._id = started.stdout.strip()
        await self._upload_environment_dir_after_start()

    async def stop(self, delete):
        await podman("rm", "--force", "--time=0", self.name, check=False)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        ids, home = _USERS[self._resolve_user(user) or "root"]
        variables = {"HOME": home} | (self._merge_env(env) or {})
        options = [f"--env={name}={value}" for name, value in variables.items()]
        options += [f"--user={ids}", f"--cwd={cwd or self.task_env_config.workdir}"]
        line = "runc", "exec", *options, self._id, "bash", "-c", command
        return await _run(*line, seconds=timeout_sec, check=False)

    async def upload_file(self, source_path, target_path):
        await podman("cp", source_path, f"{self.name}:{target_path}")

    async def upload_dir(self, source_dir, target_dir):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(source_dir, str(target_dir))
        unpack = "tar", "-x", "--no-same-owner", "--no-overwrite-dir"
        await _run("runc", "exec", "--cwd=/", self._id, *unpack, stdin=packed.getvalue())

    async def download_file(self, source_path, target_path):
        await podman("cp", f"{self.name}:{source_path}", target_path)

    async def download_dir(self, source_dir, target_dir):
        await self.download_file(f"{source_dir}/.", target_dir)
