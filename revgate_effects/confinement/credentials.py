"""The owner's credentials, which a confined command does not get.

They are files, variables, and the sockets of programs that act with the owner's authority.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from revgate_effects.confinement.mounts import Mount

_FILES = """
    .ssh .git-credentials .config/git/credentials .git-credential-cache .cache/git/credential
    .config/gh .config/glab-cli .config/hub .password-store .local/share/keyrings Library/Keychains
    .aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/hcloud .config/rclone .mc
    .kube .docker/config.json .config/containers/auth.json .config/argocd .config/helm/registry
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .vault-token
    .config/op .doppler .fly/config.yml .railway/config.json .supabase/access-token .config/stripe
    .local/share/com.vercel.cli .config/netlify .config/.wrangler/config .wrangler/config
    .config/configstore/firebase-tools.json .databrickscfg .snowflake .dbt/profiles.yml .modal.toml
    .pgpass .pg_service.conf .my.cnf .mylogin.cnf .msmtprc .pypirc .gem/credentials .kaggle
    .cache/huggingface/token .cache/huggingface/stored_tokens
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
"""
_REGISTRY_FILES = ".netrc .cargo/credentials .cargo/credentials.toml .config/pypoetry/auth.toml"
# These also say which registry to use, so only their secret lines are left out.
_REGISTRY_SETTINGS = ".npmrc .yarnrc.yml .m2/settings.xml .gradle/gradle.properties"
_SECRET_LINE = rb"(?im)^.*(?:_auth|authtoken|authident|password|token *=|secret).*$"

_SYSTEM_SOCKETS = """
    /run/docker.sock /run/podman /run/containerd /run/dbus/system_bus_socket /run/systemd/private
"""
_SESSION_SOCKETS = "bus systemd keyring gcr docker.sock podman gnupg/S.gpg-agent.ssh"
_FILE_VARIABLES = (
    *("SSH_AUTH_SOCK", "KUBECONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "PGPASSFILE"),
    *("AWS_SHARED_CREDENTIALS_FILE", "GH_CONFIG_DIR", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR"),
)

_SECRET_WORDS = frozenset(
    {"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "KEY", "APIKEY", "PAT", "AUTH"}
    | {"CREDENTIALS", "ASKPASS", "WEBHOOK", "PGPASSWORD", "SSHPASS", "AUTHTOKEN"}
)
_SECRET_VARIABLES = frozenset({"MYSQL_PWD", "DOCKER_HOST", "VSCODE_GIT_IPC_HANDLE"})
_REGISTRY_PREFIXES = ("NPM_", "NODE_AUTH_", "YARN_", "PIP_", "UV_INDEX", "POETRY_HTTP_", "BUNDLE_")
_REMOTE_PASSWORD = r"://[^/@\s]*:[^/@\s]+@(?!localhost\b|127\.|\[::1\])"

_CLIENT_CACHES = (
    ".aws/cli .aws/sso .azure .config/gcloud .gsutil .kube/cache .terraform.d/plugin-cache"
)
_GIT_SETTINGS = (".gitconfig", ".config/git/config")

PUSH_REFUSED = "confined-by-revgate"
"""A made-up URL scheme that confined git uses for pushes, so that they fail."""
PUSHING_OFF = " ".join(
    f"'url.{PUSH_REFUSED}://.pushinsteadof={start}'"
    for start in ("https://", "http://", "ssh://", "git://", "git@")
)
"""Settings that stop ``git push`` over a network, even with a token in the remote's address."""


def for_clients(home: str) -> Iterator[Mount]:
    """Yield the folders in which cloud clients must be able to save renewed tokens."""
    yield from (Mount(os.path.join(home, name), "write") for name in _CLIENT_CACHES.split())
    if sys.platform == "linux" and os.getuid() != 0:
        # In a user namespace root's files seem to be nobody's, and ssh refuses to include those.
        yield Mount("/etc/ssh/ssh_config.d", "hide")


def signs_commits(home: str, git_folders: Iterable[str]) -> bool:
    files = [os.path.join(home, name) for name in _GIT_SETTINGS]
    for path in [*files, *(os.path.join(folder, "config") for folder in git_folders)]:
        with suppress(OSError), open(path, "rb") as file:
            if re.search(rb"(?im)^\s*gpgsign\s*=\s*(?:true|yes|on|1)", file.read()):
                return True
    return False


def hidden_files(
    home: str, environ: Mapping[str, str], copies: str, keep_registries: bool
) -> Iterator[Mount]:
    """The files and sockets to hide. Copies without their secrets are kept in ``copies``."""
    session = environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    names = _FILES.split() + ([] if keep_registries else _REGISTRY_FILES.split())
    paths = [os.path.join(home, name) for name in names]
    if config := environ.get("XDG_CONFIG_HOME"):
        paths += [config + n.removeprefix(".config") for n in names if n.startswith(".config/")]
    paths += [*_SYSTEM_SOCKETS.split(), f"/tmp/tmux-{os.getuid()}/default"]
    paths += [os.path.join(session, name) for name in _SESSION_SOCKETS.split()]
    paths += [path for name in _FILE_VARIABLES for path in environ.get(name, "").split(":")]
    yield from (Mount(path, "hide") for path in paths if os.path.isabs(path))
    for name in [] if keep_registries else _REGISTRY_SETTINGS.split():
        path = os.path.join(home, name)
        if os.access(path, os.R_OK) and (copy := _without_secrets(path, copies)):
            yield Mount(path, "hide", copy)


def _without_secrets(path: str, copies: str) -> str | None:
    with open(path, "rb") as file:
        text, secrets = re.subn(_SECRET_LINE, b"", file.read())
    if not secrets:
        return None
    os.makedirs(copies, mode=0o700, exist_ok=True)
    # The name changes with the file, since a running command may have the last copy mounted.
    copy = os.path.join(copies, f"{os.path.basename(path)}-{os.stat(path).st_ctime_ns}")
    if not os.path.exists(copy):
        with open(f"{copy}.{os.getpid()}", "wb") as output:
            output.write(text)
        os.replace(output.name, copy)
    return copy


def hidden_variables(environ: Mapping[str, str], keep_registries: bool) -> Iterator[str]:
    """The variables whose name says that they are secret, or that hold a server's password."""
    for name, value in environ.items():
        upper = name.upper()
        is_for_downloads = upper.endswith(("PROXY", "INDEX_URL", "_INDEX", "_REGISTRY"))
        if is_for_downloads or upper.startswith("GIT_CONFIG_"):
            continue
        if keep_registries and upper.startswith(_REGISTRY_PREFIXES):
            continue
        is_secret = upper in _SECRET_VARIABLES or not _SECRET_WORDS.isdisjoint(upper.split("_"))
        if is_secret or ("@" in value and re.search(_REMOTE_PASSWORD, value)):
            yield name
