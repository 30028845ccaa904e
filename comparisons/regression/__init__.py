"""What a regression alone has. `targets.regression_target` puts it together.

sample                      its variables, and their draws
statement                   the model under the user's names
plug_in_gap                 m(x) and s²(x) beside the draws
forward, regression_groups  the model run forwards, for criticism
surfaces, group_exhibits    the values of its own figures
exact_sample                the exact answer under its pairs
regression_space            its draws, for the moves
"""
