"""The three verdicts, and the defaults that every kind of check shares."""

from collections.abc import Iterable
from typing import Literal

type Verdict = Literal["pass", "fail", "inconclusive"]

TOLERANCE = 0.25  # the coarsest resolution that passes by default, in sds
# When we sample: the first draws in each chain and the tolerance, by the method that will judge.
SAMPLED = {"exact": (10_000, 0.03), "moves": (2_000, TOLERANCE)}
INTERVAL = 0.055, 0.945  # the ends of the central 89%, which ArviZ's summaries give too
INTERVAL_AND_MEDIAN = INTERVAL[0], 0.5, INTERVAL[1]
METHODS = ("auto", "exact", "moves")
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=["pass", "inconclusive", "fail"].index)
