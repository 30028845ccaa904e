"""Draws as samplers save them. They are here because `check` also takes files.

Start with `reader`. With `in_tables` and `layouts`, `files` opens each source as `sheets`. They are
joined into one `listing` that has lost its `bookkeeping`, and arranged into `chains`.
"""
