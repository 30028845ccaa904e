"""Judge a regression's draws, and explain a failure."""

import dataclasses

from analytic import Posterior
from comparisons.judge import findings
from comparisons.judge.verdict import FALSE_ALARM, judge
from comparisons.regression import mistakes, plug_in_gap, quantities, statement, variables
from comparisons.regression.selection import Sample
from comparisons.run.printable import Comparison


def check_sample(
    sample: Sample, exact: Posterior, tolerance: float, false_alarm: float = FALSE_ALARM
) -> Comparison:
    name = "hyperprior" if exact.model.is_integrated else "fixed"
    result = Comparison(
        **vars(judge(name, quantities.case_of(sample, exact), tolerance, false_alarm))
    )
    if result.differing and sample.is_usable():
        explanation = findings.explain(result, variables.of(sample, exact))
        diagnosis = mistakes.diagnose(sample, exact, result) if result.verdict == "fail" else None
        result = dataclasses.replace(result, explanation=explanation, diagnosis=diagnosis)
    return dataclasses.replace(
        result,
        unchecked=sample.unchecked,
        remarks=sample.remarks,
        assumed=tuple(statement.lines(exact.model, sample.aliases)),
        predictions=plug_in_gap.pair(exact, sample),
    )
