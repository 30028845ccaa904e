"""Draws as samplers save them, since `check` also takes files. Start with `reader`.

reader       `Draws`, which runs the steps below
sources      opens a source; `coda`, `in_tables` and `layouts` work out its arrangement
sheets       the one form that every source is brought to, with its `sampler_settings`
bookkeeping  finds chains, warm-up, divergences and weights among the variables
listing      joins groups and files
chains       arranges the list as (chain, draw)
names        element names such as beta[2]
"""
