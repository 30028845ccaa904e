"""Draws and tables, as people save them. Here because `check` takes files as well as arrays."""
