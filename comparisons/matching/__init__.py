"""Find a model's variables among anyone's draws. Start with `matcher`.

variable  what a model tells of each of its variables
matcher   pairs them with the draws' variables, by name
axes      pairs their axes and elements, by dimension names and labels
match     what was found, and what was left
derived   holds derived values against their unknowns
digits    how finely values were saved
"""
