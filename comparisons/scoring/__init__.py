"""Score samplers on the problems with exact answers. Start with `table`.

table                 `score`: problems by samplers
cells                 one sampler on one problem, over several seeds
isolation, running    its process, with a time limit, and what runs inside that
samplers              the seven that are known by name
values, results       what is measured, and how it prints
"""
