"""The judge applied to a regression.

Start with `comparing`, which samples within a `budget`. `selection` finds our variables among the
draws, `quantities` says what to check, and `judging` does it. After a failure, `variables` and
`statement` give the user's names, and `mistakes` tries the `suspects`. `run_builder` adds the
`plug_in` and, through `figure_builder`, the model's `criticism` and the evidence's `surfaces`.
"""
