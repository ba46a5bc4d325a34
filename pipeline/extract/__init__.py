"""Databases and files to Arrow, in one read-only snapshot."""
