"""Find what samplers write beside their draws: chains, warm-up, divergences and weights."""

import re
from collections.abc import Collection

import numpy as np

from analytic.spec.errors import InputError
from comparisons.draws.sheets import CHAIN_NAMES, DRAW_NAMES, SavedArray, bare

PHASE_NAMES = ("phase", "stage", "type")
_DIVERGENCE = re.compile(r"((is|has)_?)?diverg(ing|ent|ed|ence)|numerical_error")
_WARMUP = re.compile(r"(i[sn]_?)?(warm[._]?up|tun(e|ing)|burn([._]?in)?|adapt(ing|ation)?)")
_LOG_WEIGHT = re.compile(r"(log|ln)_?((importance|sample)_)?(weights?|wt|w)|lw")
_WEIGHT = re.compile(r"(importance|sample|particle)_weights?")
# Turing and hand-written samplers save their statistics under plain names, among the parameters.
_STATISTIC = re.compile(
    r"(nom_)?step_?size|(n|num)_(steps|leapfrogs?)|(max_)?tree_?depth|numerical_error"
    r"|is_accept(ed)?|accept(ed|(ance)?_(rate|ratio|prob|stat))|(max_)?hamiltonian_energy(_error)?"
)
# These could as well be parameters, so they count only beside one of those.
_HEIGHT = re.compile(r"lp|log_?(p|density|joint|prior|likelihood)|(potential_)?energy(_error)?")


def _key(name: str) -> str:
    """Without the prefix of an inner dict, "info/", or of a compound step, "sampler_0__"."""
    return bare(re.sub(r"^(.+/)?(sampler_\d+_+)?", "", name))


def must_be_numbers(name: str) -> bool:
    """Whether words in a column of this name are a mistake, which must not hide what it says."""
    patterns = _DIVERGENCE, _WARMUP, _LOG_WEIGHT, _WEIGHT
    return any(pattern.fullmatch(_key(name)) for pattern in patterns)


def take_marks(
    variables: dict[str, SavedArray], meant: Collection[str], are_statistics: bool
) -> dict[str, np.ndarray]:
    """Remove the bookkeeping from `variables`, and return it with one value for each draw.

    The keys are "chain", "draw", "diverging", "warmup", "log_weight", and the statistics "energy",
    "log_density" and "acceptance". A name that is `meant` as a quantity to check is never taken
    for bookkeeping.
    """
    marks: dict[str, np.ndarray] = {}
    candidates = {name: v for name, v in variables.items() if name not in meant or are_statistics}
    for role, names in (("chain", CHAIN_NAMES), ("draw", DRAW_NAMES)):
        for known in names:
            for name in [n for n, v in candidates.items() if bare(n) == known and v.size == 1]:
                marks.setdefault(role, candidates.pop(name).values.ravel())
                del variables[name]
    has_flag = any(_DIVERGENCE.fullmatch(_key(name)) for name in candidates)
    scalars = [name for name, variable in candidates.items() if variable.size == 1]
    if statistics := [name for name in scalars if _STATISTIC.fullmatch(_key(name))]:
        statistics += [name for name in scalars if _HEIGHT.fullmatch(_key(name))]
    for name, variable in candidates.items():
        is_statistic = name in statistics or name.endswith("__")
        is_own = are_statistics or is_statistic or name.startswith(".")
        role, values = _recognised(name, variable, is_own, has_flag, bool(meant))
        if role in marks:
            values = marks[role] | values if values.dtype == bool else marks[role]
        if role:
            marks[role] = values
        if role or is_statistic:
            del variables[name]
    return marks


def _recognised(
    name: str, variable: SavedArray, is_own: bool, has_flag: bool, is_judged: bool
) -> tuple[str, np.ndarray]:
    """The role of a variable, or "". Plain names count only if `is_own` marks them a sampler's."""
    key, values = _key(name), variable.values.reshape(len(variable.values), variable.size)
    if key in PHASE_NAMES and values.dtype.kind in "OUT":
        early = [word for word in np.unique(values.astype(str)) if _WARMUP.match(bare(word))]
        return "warmup", np.isin(values, early).any(1)
    if values.dtype.kind not in "fiub":
        if not must_be_numbers(name):
            return "", values
        values = _as_numbers(name, values)
    if _DIVERGENCE.fullmatch(key) and (is_own or key != "divergence" or _are_counts(values)):
        return "diverging", (values != 0).any(1)  # with several steps in a draw, by any of them
    if "diverg" in key and not has_flag and _are_counts(values):
        totals = values.sum(1)
        is_running = totals.max() > 1 and (np.diff(totals) >= 0).mean() > 0.99
        return "diverging", (np.diff(totals, prepend=0) if is_running else totals) > 0
    if _WARMUP.fullmatch(key) and np.isin(values, (0, 1)).all():
        return "warmup", values.any(1)
    if variable.size != 1:
        return "", values
    if key in ("energy", "hamiltonian_energy") and is_own:
        return "energy", values.ravel()
    if key in ("lp", "logp", "log_density") and is_own:
        return "log_density", values.ravel()
    if key in ("acceptance_rate", "accept_stat", "mean_tree_accept") and is_own:
        return "acceptance", values.ravel()
    log_weight = _log_weight(name, values.ravel().astype(float), is_own, is_judged)
    return ("", values) if log_weight is None else ("log_weight", log_weight)


def _as_numbers(name: str, values: np.ndarray) -> np.ndarray:
    try:
        return values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} must hold numbers, or true and false: {error}.") from error


def _are_counts(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values == np.round(values.astype(float)))).all())


def _log_weight(name: str, values: np.ndarray, is_own: bool, is_judged: bool) -> np.ndarray | None:
    key = _key(name)
    if _LOG_WEIGHT.fullmatch(key):
        return values
    is_plain = key in ("weight", "weights") and (values >= 0).all()
    if not (is_plain or _WEIGHT.fullmatch(key)):
        return None
    # Normalised weights sum to 1 in all, to 1 in each chain, or to their number.
    total = values.sum()
    is_normalised = total < 65 or round(total) == len(values)
    is_normalised &= round(total) > 0 and abs(total - round(total)) < 1e-5 * min(total, 100)
    if is_plain and not is_own and not is_normalised:
        if is_judged and np.ptp(values) > 0:
            raise InputError(
                f"The draws' {name!r} may be a parameter, or each draw's importance weight. Rename "
                "it 'importance_weight' if it is that, and otherwise anything else."
            )
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(values)
