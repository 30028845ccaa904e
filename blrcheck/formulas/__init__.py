"""From a formula and a table to a model.

Start with `regression`. `formula_text` and `prior_text` read what the user typed, and `columns` the
table. `evaluation` and `transforms` keep each term's meaning at new rows.
"""
