"""Pass draws to ArviZ's plots, and take the figure back."""

from typing import Any

import numpy as np
from arviz_base.labels import MapLabeller

from analytic.spec.arrays import Array
from blrcheck.report.lookup import theirs
from blrcheck.report.style import WIDTH, short
from comparisons.run.printable import Run


def for_arviz(
    run: Run, named: dict[str, Array], height: float, most: int = 30
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Variables under neutral names, since ArviZ trips on some, and the options that label them."""
    neutral = {f"v{index}": name for index, name in enumerate(named)}
    options = {
        "labeller": MapLabeller({k: short(theirs(run, name), most) for k, name in neutral.items()}),
        "backend": "matplotlib",
        "figure_kwargs": {"figsize": (WIDTH, height)},
    }
    return {key: np.asarray(named[name]) for key, name in neutral.items()}, options


def figure_of(collection: Any) -> Any:
    return collection.viz["figure"].item()
