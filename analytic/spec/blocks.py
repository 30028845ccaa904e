"""Prior blocks: each is a set of the design's columns, with the prior of their weights."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Indices
from analytic.spec.priors import Flat, Normal

WEIGHT, NOISE = "weight", "noise"  # the hyperparameters of PRML's α and β


@dataclass(frozen=True)
class Scaled:
    """Independent Normal(0, sd) weights, whose sd is the hyperparameter of this name."""

    scale: str


type BlockPrior = Scaled | Normal | Flat


@dataclass(frozen=True, eq=False)
class Block:
    columns: Indices
    prior: BlockPrior


def gathered(priors: Iterable[BlockPrior]) -> tuple[Block, ...]:
    """From a prior for each column, a block for each distinct prior."""
    columns = defaultdict(list)
    for column, prior in enumerate(priors):
        columns[prior].append(column)
    return tuple(Block(np.array(found), prior) for prior, found in columns.items())
