"""Passes a command line to a service, and prints the answer."""

import _socket
import os
import sys


def call(name: str, reads_input: bool) -> int:
    words = [os.fsencode(word) for word in (str(len(sys.argv)), name, *sys.argv[1:])]
    request = b"\0".join([*words, sys.stdin.buffer.read() if reads_input else b""])
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect("\0services")
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        reply = b"".join(iter(lambda: connection.recv(2**16), b""))
    except OSError:
        reply = b""
    reply = reply or b"\1The service did not accept the request.\n"
    try:
        os.write(2 if reply[0] else 1, reply[1:])
    except BrokenPipeError:
        return 141
    return reply[0]
