"""SQLite files: copying one whole, writing one back, and reading its rows.

These modules use only the standard library. A function here that opens a live database must be
called through ``helper.run``, since closing a file releases a process's locks on it.
"""
