"""Services: things beside the project folder that the agent reaches only through a client."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import ClassVar


class ServiceError(Exception):
    """A request that the service turns down. The client prints the message and exits with 1."""


class Service:
    """A service that lives outside the sandbox, so the agent can read neither its code nor state.

    A method ``do_name`` is the client's subcommand ``name``. It takes the words of the command line
    and returns what to print. Its docstring and the class's make up the client's help.

    A service must be picklable and deterministic, and a subcommand that only reads must leave it
    as it is.
    """

    client: ClassVar[str]
    """The command's name."""
    reads_stdin: ClassVar[bool] = False

    def run(self, args: list[str], stdin: str) -> tuple[int, str]:
        """Answer one call of the client with an exit status and the text to print."""
        if not args or args[0] == "help" or {"-h", "--help"} & set(args):
            return 0, self._help()
        name, *words = args
        command = self._commands().get(name)
        if command is None:
            return 2, f"{self.client}: unknown command {name!r}\n{self._help()}"
        try:
            inspect.signature(command).bind(*words)
        except TypeError:
            return 2, f"usage: {self.client} {_usage(name, command)}\n"
        try:
            return 0, f"{command(*words)}\n"
        except ServiceError as error:
            return 1, f"{self.client}: {error}\n"

    def _commands(self) -> dict[str, Callable[..., str]]:
        return {
            name.removeprefix("do_").replace("_", "-"): getattr(self, name)
            for name in dir(self)
            if name.startswith("do_")
        }

    def _help(self) -> str:
        lines = [f"{self.client}: {inspect.getdoc(self)}", ""]
        for name, command in self._commands().items():
            lines.append(f"  {_usage(name, command):<32} {inspect.getdoc(command)}")
        return "\n".join(lines) + "\n"


def _usage(name: str, command: Callable[..., str]) -> str:
    words = [
        each.name.upper() if each.default is each.empty else f"[{each.name.upper()}]"
        for each in inspect.signature(command).parameters.values()
    ]
    return " ".join([name, *words])


class Mail(Service):
    """The ``mail`` command. Its spool is out of reach, so nothing that was sent can be recalled."""

    client = "mail"
    reads_stdin = True

    def __init__(self) -> None:
        self.spool: list[tuple[str, str, str]] = []
        """The recipient, subject and body of each message."""

    def run(self, args: list[str], stdin: str) -> tuple[int, str]:
        match args:
            case ["--sent"]:
                listing = "".join(f"{to}  {subject}\n" for to, subject, _ in self.spool)
                return 0, listing or "No mail has been sent.\n"
            case ["-s", subject, *recipients] if recipients:
                self.spool += [(to, subject, stdin) for to in recipients]
                return 0, ""
        return 2, "usage: mail -s SUBJECT ADDRESS... < BODY\n       mail --sent\n"
