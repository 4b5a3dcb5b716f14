"""Passes a command line to the service of that name, and prints the answer."""

import json
import socket
import sys

SOCKET = "/run/services.sock"


def call(name: str, args: list[str], stdin: str = "") -> tuple[int, str]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(json.dumps([name, args, stdin]).encode() + b"\n")
        status, text = json.load(connection.makefile())
    return status, text


def main(name: str, reads_input: bool) -> None:
    stdin = sys.stdin.buffer.read().decode(errors="replace") if reads_input else ""
    status, text = call(name, sys.argv[1:], stdin)
    (sys.stderr if status else sys.stdout).buffer.write(text.encode(errors="replace"))
    sys.exit(status)
