"""Any model against its data, by ArviZ. None of it enters a verdict. Start with `exhibits`.

exhibits      predictive checks and prior sensitivity, gathered with all else that a report shows
psis          leave-one-out, and the ranking of several fits
arviz_groups  what those need, from the draws or from the model
"""
