"""Sentences and tables on the sampled predictive mean and variance, beside the exact ones.

Each run is held against its own exact answer. The gap between two exact answers is no verdict.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from analytic.spec.scales import NOISE, WEIGHT, symbol
from comparisons.judge.judgement import Judgement, PredictiveMoments
from comparisons.run import distance
from comparisons.run.figure_values import NamedRows
from comparisons.run.run_values import PLUG_IN_LIMIT, RunValues
from comparisons.text import TextTable, apart, beside, digits, percent, rounded_up, spread

_ROWS = 5
_SCALES = "the scales"


def key(run: RunValues) -> str:
    """The symbols that the opening uses."""
    if not any(test.predictions for test in run.comparisons):
        return ""
    said = "m(x), s²(x): the closed-form predictive mean and variance."
    return said + " α, β: the weight and noise precisions." * bool({"α", "β"} & {*_free(run)})


def key_to_em(run: RunValues) -> str:
    """For a page, whose reader may not be the one who asked for the run."""
    em = "EM: expectation maximisation, which finds the scales that make the data most probable."
    return em * bool(run.estimates and _free(run))


def setting(run: RunValues, test: Judgement) -> str:
    """How a test treats the scales. There is nothing to say if the user gave them all."""
    if test.name == "hyperprior":
        return "with hyperpriors"
    if not (free := _free(run)):
        return ""
    is_limit = run.estimates is not None and run.estimates.is_limit
    value = "the posterior median" if is_limit else "EM's value"
    return f"with {' and '.join(free)} fixed at {value}{'s' * (len(free) > 1 or free == [_SCALES])}"


def quantities(test: Judgement) -> list[str]:
    return [r.quantity for r in test.moments if r.quantity.startswith(("curve[", "prediction["))]


def errors(found: PredictiveMoments) -> tuple[np.ndarray, np.ndarray]:
    """At each point: the sampled mean's, in exact sds, and the variance's, as a fraction."""
    with np.errstate(all="ignore"):
        mean = np.subtract(found.sampled_mean, found.exact_mean) / np.sqrt(found.exact_var)
        return mean, np.divide(found.sampled_var, found.exact_var) - 1


def match(test: Judgement, run: RunValues | None = None) -> str:
    assert test.predictions is not None
    mean, var = (float(np.abs(error).max()) for error in errors(test.predictions))
    exact = "m(x) and s²(x)" if test.name == "fixed" else "their own exact answer"
    lead = setting(run, test) if run else "with hyperpriors" * (test.name == "hyperprior")
    if lead and test.name == "fixed" and run and not (run.estimates and run.estimates.is_limit):
        lead += " (the best fit to the data)"
    said = f"{lead}, " * bool(lead)
    if not np.isfinite([mean, var]).all() or var > 4 * (test.resolution or 0):
        said += f"the predictions match {exact}: {distance.bound(test)}. The tails are too heavy "
        said += "for a variance to show that, so quantiles were compared."
    else:
        said += f"the sampled mean and variance match {exact}: {distance.bound(test)}. The largest "
        said += f"gaps seen are {rounded_up(mean):g} sd in the mean, "
        said += f"and {percent(var)} in the variance."
    return said[0].upper() + said[1:]


def mismatch(test: Judgement, run: RunValues | None) -> str:
    """After a failure: where the predictions are worst, if their checks differ."""
    found, ours = test.predictions, set(quantities(test))
    assert found is not None
    differing = {check.statistic for check in test.differing if check.quantity in ours}
    if found.adds_noise and any(check.quantity == "noise_sd" for check in test.differing):
        differing.add("sd")
    exact = (
        ("the exact m(x)", "the exact s²(x)") if test.name == "fixed" else ("the exact one",) * 2
    )
    mean_error, var_error = np.nan_to_num(np.abs(errors(found)), nan=0.0)
    said = []
    for statistic, word, name, error, sampled, wanted in (
        ("mean", "mean", exact[0], mean_error, found.sampled_mean, found.exact_mean),
        ("sd", "variance", exact[1], var_error, found.sampled_var, found.exact_var),
    ):
        i = int(np.argmax(error))
        if statistic in differing and np.isfinite(wanted[i]):
            values = apart(sampled[i], wanted[i])
            place = _described(test, run, i)
            said.append(f"at {place} their {word} is {values[0]}, where {name} is {values[1]}")
    if said:
        return f"The sampled predictions do not match: {'; '.join(said)}."
    if differing:
        return "The sampled predictions do not match their exact distribution."
    return "The fault does not show in the predictive mean or variance at the points checked."


def gap(run: RunValues) -> Iterator[str]:
    """Between the exact answer with hyperpriors, and m(x) and s²(x)."""
    found = run.predictive
    if found is None or found.mean_error is None:
        return
    with np.errstate(all="ignore"):
        excess = np.divide(found.exact_var, found.s2) - 1
    if np.isfinite(excess).all():
        sides = {"above": excess.max(), "below": -excess.min()}
        sizes = [f"{_share(size)} {side}" for side, size in sides.items() if size > 0]
        size = f"is up to {' and '.join(sizes)}" if sizes else "equals"
    else:
        size = "is far above" if np.isfinite(found.exact_var).all() else "is infinite, unlike"
    is_moved = PLUG_IN_LIMIT < found.mean_error < np.inf
    moved = f" Its mean is up to {found.mean_error:.2g} sd from m(x)." * is_moved
    yield (
        f"The exact variance with hyperpriors {size} s²(x), because s²(x) treats "
        f"{' and '.join(_free(run))} as known.{moved} This gap is not a sampling error."
    )


def tables(run: RunValues) -> list[TextTable]:
    """Each run beside its own exact answer, and then the gap between the exact answers."""
    shown = [(test, test.predictions) for test in run.comparisons if test.predictions]
    if not shown:
        return []
    points = spread(len(shown[0][1].exact_mean), _ROWS)
    if run.verdict == "fail" and run.featured and run.featured.predictions:
        worst = np.nan_to_num(np.abs(errors(run.featured.predictions))).argmax(1)
        points = sorted({*points, *worst.tolist()})
    by_row = None if _theirs(shown[0][0], 0) else run.points
    axis = run.inputs.name if run.inputs else by_row.noun if by_row else "point"
    places = [_place(shown[0][0], run, i) for i in points]
    found = []
    for test, paired in shown:
        sds = np.sqrt(np.fmin(paired.exact_var, paired.sampled_var))
        means = paired.exact_mean, paired.sampled_mean
        rows = [
            [place, *(beside(values[i], sds[i]) for values in means)]
            + [digits(values[i]) for values in (paired.exact_var, paired.sampled_var)]
            for place, i in zip(places, points, strict=True)
        ]
        mean, var = ("m(x)", "s²(x)") if test.name == "fixed" else ("exact mean", "exact var")
        remark = "The sampled variance is that of the sampled curve, plus the noise variance."
        header = [axis, mean, "sampled", var, "sampled"]
        title = setting(run, test) or "predictive mean and variance"
        found.append(TextTable(title, header, rows, remark * paired.adds_noise))
    if (both := run.predictive) and both.mean_error is not None:
        rows = [
            [
                place,
                digits(both.s2[i]),
                digits(both.exact_var[i]),
                _excess(both.exact_var[i], both.s2[i]),
            ]
            for place, i in zip(places, points, strict=True)
        ]
        title = "the gap between the two exact answers"
        found.append(TextTable(title, [axis, "s²(x)", "exact var", "gap"], rows))
    return found


def _free(run: RunValues) -> list[str]:
    if run.model is None:
        return []
    has_groups = {*run.model.free} - {WEIGHT, NOISE} or run.model.has_free_correlation
    return [_SCALES] if has_groups else list(map(symbol, run.model.free))


def _theirs(test: Judgement, point: int) -> str:
    """The draws' own name for the point, if they have one."""
    assert test.predictions is not None
    kind = "curve" if test.predictions.adds_noise else "prediction"
    return theirs if (theirs := test.names.get(f"{kind}[{point}]", "")).endswith("]") else ""


def _place(test: Judgement, run: RunValues | None, point: int) -> str:
    """The input's value there; else the draws' name for it; else its row's number, or index."""
    if run and run.inputs:
        return f"{run.inputs.at[point]:.{6 if abs(run.inputs.at[point]) > 99 else 3}g}"
    return _theirs(test, point) or str(run.points.numbers[point] if run and run.points else point)


def _described(test: Judgement, run: RunValues | None, point: int) -> str:
    theirs = _theirs(test, point)
    if run and run.inputs:
        return f"{run.inputs.name} = {_place(test, run, point)}"
    if run and run.points:
        row = run.points.described(point)
        return f"{theirs}, which is {row}," if theirs else row
    return theirs or f"point {point}"


def labels(run: RunValues, test: Judgement) -> dict[str, str]:
    """The user's names, with each prediction that has none named by its row."""
    if (points := run.points) is None:
        return test.names
    ours = {
        f"{kind}[{point}]": f"the {kind} at {points.noun} {number}"
        for kind in ("curve", "prediction")
        for point, number in enumerate(points.numbers)
    }
    return test.names | {
        n: said for n, said in ours.items() if not test.names.get(n, "").endswith("]")
    }


def at_points[Values: RunValues](run: Values, points: NamedRows | None) -> Values:
    """The run with these rows for its predictions, by which its sentences then name them."""
    placed = dataclasses.replace(run, points=points)

    def renamed(test: Judgement) -> Judgement:
        old, new = labels(run, test), labels(placed, test)
        names = {old.get(name, name): new.get(name, name) for name in quantities(test)}
        return test.reworded(names)

    return dataclasses.replace(placed, comparisons=tuple(map(renamed, run.comparisons)))


def _excess(value: float, base: float) -> str:
    share = value / base - 1 if base else np.inf
    return ("+" if share > 0 else "-") + _share(abs(share)) if abs(share) < 100 else "vast"


def _share(share: float) -> str:
    return f"{share:,.0%}" if share > 0.1 else f"{100 * share:.2g}%"
