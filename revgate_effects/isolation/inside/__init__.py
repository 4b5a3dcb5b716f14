"""The programs that run inside a shell's sandbox.

They run on the system's Python, from 3.9 up, and see nothing of revgate but this folder. They
import as little as they can, since the supervisor's start is most of the time that a reset takes.
"""
