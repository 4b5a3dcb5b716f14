"""Saving and restoring files, for both a real folder and a sandbox's files in memory.

A *listing* (``listing.py``) describes a folder at one time. The *store* (``store.py``) keeps
listings and file contents, called *objects*, by their hashes. A *plan* (``plan.py``) is the listing
that an undo should arrive at.
"""
