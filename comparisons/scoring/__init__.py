"""Score samplers on the problems with exact answers. Start with `scheduling`.

scheduling                `score`: problems by samplers
grading                   one sampler on one problem, over several seeds
isolation, worker         its process, with a time limit, and what runs inside that
samplers                  the seven that are known by name
cell_values, scoreboard   what is measured, and how it prints
"""
