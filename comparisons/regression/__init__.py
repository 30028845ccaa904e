"""The judge applied to a regression. Start with `comparing`.

comparing                     `compare`
budget                        samples again while the verdict is open
selection                     finds the model's variables among the draws
quantities                    what is checked
judging                       calls the judge, and explains a failure
variables, statement          the draws and the model under the user's names
mistakes, suspects            the usual mistakes, and the models that they make
plug_in                       m(x) and s²(x) beside the draws
run_builder, figure_builder   gather a `Run`, and its figures' values
criticism, surfaces, forward  compute those values
"""
