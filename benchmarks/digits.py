"""Count the correct digits on NIST's problems, and write them into docs/model.md."""

import os
from pathlib import Path

from analytic import fit
from benchmarks.pages import publish
from tests import cases


def row(name: str) -> list[str]:
    model, about = cases.nist(Path(os.environ["BLRCHECK_REFERENCE"]), name)
    exact = fit(model)
    has_residual = float(about["residual_sd"]) > 0
    sds = (
        f"{cases.correct_digits(exact.sd, about['coef_sd']):.1f}" if has_residual else "no residual"
    )
    return [name, f"{cases.correct_digits(exact.mean, about['coef']):.1f}", sds]


if __name__ == "__main__":
    publish("model.md", "digits", ["problem", "coefficients", "their sds"], map(row, cases.NIST))
