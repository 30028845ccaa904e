"""The values that a summary or a report shows, and the words for them.

Start with `results`, which has `Comparison` and `Run`. They hold `values` and `figure_values`.
`opening` and `predictions` word them, and `summary` lays that out for a terminal.
"""
