"""A derivation against the exact answer, with no sampling. Start with `functions`.

functions   `check_formulas`: the user's functions, on the small `problems`; `calling` runs one
values      `check_values`: the user's numbers, as `written`, in `agreement` with the exact ones
maximum     whether their α and β maximise the evidence
slips       the usual mistakes, each a change to one symbol of the `derivation`
sampled     the user's answers against PyMC's draws
results     what both return
"""
