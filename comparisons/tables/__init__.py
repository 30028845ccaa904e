"""Tables as people save them.

Start with `files`, which finds the table in a file. A `table` reads a column only when it is used,
and `cells` knows how numbers and dates are spelt.
"""
