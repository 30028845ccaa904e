"""Compile a form and sample it.

Start with `sampling`. It runs the `density_check`, loads a compiled `program`, and picks `starts`.
A program's `native` code is kept between processes, in the `cache`.
"""
