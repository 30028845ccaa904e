"""From a formula and a table to a model.

Start with `formula_model`, which returns a `formula_regression`. `formula_text`, `group_text` and
`prior_text` read what the user typed, and `columns` the table. `terms` and `groups` make the
design's columns. `evaluation` and `transforms` keep each term's meaning at new rows.
`labelling` puts a run in the formula's own words.
"""
