"""The values that a summary or a report shows, and the words for them. Start with `results`.

results                `Comparison` and `Run`
values, figure_values  their fields, as run folders store them
opening                the first sentences
predictions            sentences and tables on m(x) and s²(x)
summary                the terminal's text
"""
