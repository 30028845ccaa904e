"""The three verdicts, which every kind of check shares."""

from collections.abc import Iterable
from typing import Literal

type Verdict = Literal["pass", "fail", "inconclusive"]

# The coarsest resolution that passes by default, in sds: for users' draws, and for our own.
TOLERANCE, SAMPLED_TOLERANCE = 0.25, 0.03
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=["pass", "inconclusive", "fail"].index)
