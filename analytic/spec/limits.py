"""The sizes past which a request is refused before anything is allocated."""

import sys

from analytic.spec.errors import InputError

MAX_COLUMNS = 5_000  # that are held as a dense matrix
MAX_INTEGRATED_COLUMNS = 500  # likewise, under hyperpriors on several blocks
MAX_LEVELS = 5_000_000  # columns in all, where the rest are the levels of nested groups
MAX_STORED = 100_000_000  # numbers in a sparse design
MAX_SAMPLED_COLUMNS = 20_000
MAX_CHECKED_POINTS = 2_000
MAX_CHAINS = 64
MAX_DRAWS = 1_000_000  # per chain
MAX_NUMBERS = 500_000_000  # in one design or one set of draws: 4 GB
MAX_CRITICISED = 50_000_000  # numbers in a group of draws that is made only to criticise the model
MAX_SIMULATIONS = 100_000
# Seconds for an exact answer, and for the moves, unless the user gives another limit.
TIME_LIMIT, MOVES_TIME_LIMIT = 120.0, 600.0

# Variances square these, and the quadrature explores far beyond them.
LARGEST, SMALLEST = 1e60, 1e-60
EPSILON = sys.float_info.epsilon


def require_within(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}. {remedy}")
