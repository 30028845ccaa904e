"""Compile a form and sample it.

Start with `sampling`. It runs the `density_check`, loads a compiled `program`, and picks `starts`.
"""
