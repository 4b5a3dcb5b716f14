"""Confines a command that a host starts, although revgate does not start it.

The host's shell first sources a script of ours, which starts the same shell again with the same
line, inside confinement. The host still sees the agent's own command, and applies its rules to it.

Claude Code sources the script before every command, through ``CLAUDE_ENV_FILE`` (see `Session`). In
Codex and Gemini CLI, and in a Claude Code session that began without our ``SessionStart`` hook, a
line that sources it is put before the command (see `with_entry`).
"""

import os
import re
import time
from contextlib import suppress
from shlex import join, quote
from zlib import adler32, crc32

from revgate_effects.confinement import Confinement
from revgate_effects.confinement.confinement import CONFINED
from revgate_effects.reach.project import state_folder

HANDED_OVER = "revgate: a sandbox protects the guard's files, so the hook carries this out."
_LINE = '"${BASH_EXECUTION_STRING:-$ZSH_EXECUTION_STRING}"'
_KEPT_SECONDS = 7 * 24 * 3600.0


def short_name(text: str) -> str:
    data = text.encode(errors="surrogatepass")
    return f"{crc32(data):08x}{adler32(data):08x}"


def entry_point() -> str:
    """The script that is sourced before a command. It takes the name of that command's script."""
    return os.path.join(state_folder(), "enter")


def confining(confinement: Confinement | None) -> str:
    """Return the script that restarts a shell confined.

    If the host's own sandbox keeps the launcher from working, it only unsets the secret variables.
    """
    if confinement is None:
        return ""
    launcher, hidden = join(confinement.launcher), confinement.hidden_variables
    lines = [f"unset {name}" for name in hidden if name.isidentifier()]
    lines += [f"export {name}={quote(text)}" for name, text in confinement.variables.items()]
    is_free = f'[ -w {quote(state_folder())} ] && [ -z "${{CODEX_SANDBOX_NETWORK_DISABLED-}}" ]'
    lines.append(f"if {is_free} || {launcher} true 2>/dev/null; then")
    lines.append(f'  exec {launcher} "${{BASH:-zsh}}" -c {_LINE}')
    return "\n".join([*lines, "fi", ""])


def handing_over(place: str) -> str:
    """Return the script for a line that is just ``revgate undo`` or the like.

    Inside a host's sandbox the store is read-only, so the script skips the line and the hook runs
    it afterwards. It does so only if the sandbox allows writing at ``place``.
    """
    is_sandboxed = f"[ ! -w {quote(state_folder())} ] && [ -w {quote(place)} ]"
    return f"if {is_sandboxed}; then echo {quote(HANDED_OVER)}; exit; fi\n"


def with_entry(command: str, script: str) -> str:
    """Return a command with a first line added that runs ``script``."""
    scripts = os.path.join(state_folder(), "confinements")
    run = f'. {quote(scripts)}/"${{1##*/}}" || exit 126'
    _write(entry_point(), f'[ -n "${{{CONFINED}-}}" ] || {run}\n')
    _write(os.path.join(scripts, name := short_name(script)), script)
    _drop_unused(scripts)
    return f". {quote(entry_point())} {name}\n{command}"


def without_entry(command: str) -> str:
    """Return a command without the first line that `with_entry` adds. Agents may copy that line."""
    return re.sub(rf"\A(?:\. {re.escape(quote(entry_point()))} \w+\n)+", "", command)


class Session:
    """A session of Claude Code, which sources a script of ours before every command.

    Before each call, the hook writes a *ticket*: a file with the command's text and its
    confinement. The script looks for the ticket whose text matches. With no ticket, the command is
    the user's own and runs unconfined. But if another ticket is waiting, the text may just have
    been quoted differently, so the command gets the strictest confinement.
    """

    def __init__(self, name: str) -> None:
        self._folder = os.path.join(state_folder(), "sessions", short_name(name))
        self._script = os.path.join(self._folder, "enter")

    @property
    def is_started(self) -> bool:
        return os.path.exists(self._script)

    def start(self, environment_file: str) -> None:
        folder = quote(self._folder)
        tickets = f"revgate_tickets=({folder}/*.ticket"
        search = f"""\
[ -z "${{{CONFINED}-}}${{revgate_entered-}}" ] || return 0
revgate_entered=1 revgate_waiting=
if [ -n "${{ZSH_VERSION-}}" ]; then eval {quote(f"{tickets}(N))")}; else {tickets}); fi
for revgate_ticket in "${{revgate_tickets[@]}}"; do
  if [ -e "$revgate_ticket" ] && . "$revgate_ticket"; then return 0; fi
done
[ -z "$revgate_waiting" ] || . {folder}/strictest
"""
        _write(self._script, search)
        _drop_unused(os.path.dirname(self._folder))
        with open(environment_file, "a", encoding="utf-8") as file:
            file.write(f"\n[ ! -e {quote(self._script)} ] || . {quote(self._script)}\n")

    def expect(self, command: str, call: str, script: str, strictest: str) -> None:
        """Leave the ticket for a call. With an empty script, it runs unconfined."""
        ticket, kind = self._ticket(command, call), "confined" if script else "free"
        for name in os.listdir(self._folder):  # A call that the host refused has left its ticket.
            if name.startswith(short_name(command)) and not name.endswith(f"{kind}.ticket"):
                _remove(os.path.join(self._folder, name))
        path = f"{ticket}.{kind}.ticket"
        spelled = "eval '" + command.replace("'", "'\"'\"'") + "'"
        text = f"""\
case {_LINE} in *{quote(spelled)}*) ;; *) {"revgate_waiting=1;" * bool(script)} return 1 ;; esac
[ ! -w {quote(self._folder)} ] || command rm {quote(path)} 2>/dev/null || return 1
{script}"""
        _write(os.path.join(self._folder, "strictest"), strictest)
        _write(path, text)

    def forget(self, command: str, call: str) -> None:
        for kind in ("confined", "free"):
            _remove(f"{self._ticket(command, call)}.{kind}.ticket")

    def _ticket(self, command: str, call: str) -> str:
        return os.path.join(self._folder, f"{short_name(command)}-{short_name(call)}")


def _write(path: str, text: str) -> None:
    """Replace a file's text in one step. If it is unchanged, only mark the file as used."""
    data, folder = os.fsencode(text), os.path.dirname(path)
    with suppress(FileNotFoundError), open(path, "rb") as existing:
        if existing.read() == data:
            os.utime(path)
            return
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with open(f"{path}.{os.getpid()}", "wb") as file:
        file.write(data)
    os.replace(file.name, path)


def _drop_unused(folder: str) -> None:
    """Remove the scripts or the sessions in a folder that have not been used for a week."""
    with suppress(FileNotFoundError):
        for entry in list(os.scandir(folder)):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                from shutil import rmtree

                (rmtree if entry.is_dir() else os.remove)(entry.path)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(path)
