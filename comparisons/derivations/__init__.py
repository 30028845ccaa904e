"""A derivation against the exact answer, with no sampling. Start with `functions`.

functions      `check_formulas`: the user's functions, on the small `examples`; `calling` runs one
given_values   `check_values`: the user's numbers, as `written`, in `agreement` with the exact ones
conjugate      `check_closed_form`: the user's SciPy distributions against their PyMC model
maximum        whether their α and β maximise the evidence
slips          the usual mistakes, each a change to one symbol of the `derivation`
sampled        the user's answers against PyMC's draws
validation     what all three checks return
"""
