"""The commands. Each imports what it needs as it runs, so that --help is instant."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from blrcheck.cli import options
from blrcheck.cli.interrupts import unwinding
from blrcheck.cli.options import MODEL_HELP, PATH

if TYPE_CHECKING:
    from blrcheck.cli.own_model import OwnModel

# What applies to your own --model, as it does to a formula.
_FOR_EITHER = ("seed", "tolerance", "var_names", "time_limit", "method")
_FOR_COMPARE = (*_FOR_EITHER, "draws", "chains", "sampler", "max_draws")
_FOR_FIT = ("seed", "tolerance", "time_limit")
_FOR_CALIBRATE = ("seed", "simulations", "draws", "chains", "sampler")
_FOR_CHECK = (*_FOR_EITHER, "only", "independent")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="blrcheck", message="%(prog)s %(version)s")
def blrcheck() -> None:
    """Say whether a Bayesian computation is right: a derivation, a model's draws or a sampler.

    Start with: blrcheck demo

    Exit codes: 0 pass, 1 fail, 3 inconclusive, 2 bad input, 70 a crash.
    """


@blrcheck.command()
@options.budget
@options.output
def demo(out: Path | None, as_json: bool, **budget: Any) -> int:
    """Run compare on a noisy sine, with a Gaussian basis."""
    from blrcheck.cli.output import Output, compared
    from blrcheck.formulas.formula_model import from_formula
    from comparisons import sine

    output = Output(out or Path("out", "demo"), as_json)
    table = dict(zip(("x", "t"), sine.points(), strict=True))
    regression = from_formula(f"t ~ gaussian(x, {sine.BUMPS})", table)
    stored = compared(regression.model, budget["draws"], budget["chains"])
    return output.deliver(lambda: regression.compare(**budget), *stored)


@blrcheck.command(epilog=MODEL_HELP)
@click.argument("data", type=PATH, required=False)
@click.option("--formula", multiple=True, metavar="F", help="Repeat it to rank several.")
@options.own_model
@options.model_data
@options.model
@options.at
@click.option(
    "--tolerance", default=0.001, show_default=True, help="For --model: the error, in sds."
)
@click.option("--time-limit", default=120.0, show_default=True, help="For --model: in seconds.")
@options.seed
@options.reading
@options.as_json
def fit(formula: tuple[str, ...], own_model: str | None, as_json: bool, **given: Any) -> None:
    """The exact posterior and predictions, with no sampling.

    \b
    blrcheck fit data.csv --formula 't ~ polynomial(x, 3)'
    blrcheck fit --model model.py
    """
    from blrcheck.cli import fitting
    from blrcheck.cli.model_options import ModelOptions

    if model := _own_model(own_model, given):
        own = options.for_own_model(given, *_FOR_FIT)
        click.echo(fitting.describe_own(model(), own, as_json))
        return
    _require_formula(formula or None, given["data"])
    options.require_unused(_FOR_FIT, "a formula")
    click.echo(fitting.describe(ModelOptions.taken_from(given), formula, as_json))


@blrcheck.command(epilog=MODEL_HELP)
@click.argument("data", type=PATH, required=False)
@options.formula_or_own_model
@options.model_data
@options.model
@options.at
@options.budget
@options.method
@options.reading
@options.output
def compare(
    formula: str, own_model: str | None, out: Path | None, as_json: bool, **given: Any
) -> int:
    """Sample with NUTS, judge the draws, and write a report.

    \b
    blrcheck compare data.csv --formula 't ~ gaussian(x, 9)'
    blrcheck compare --model model.py
    blrcheck compare --model model.stan --data data.json
    """
    import comparisons
    from blrcheck.cli.model_options import ModelOptions
    from blrcheck.cli.output import Output, compared, default_folder

    given["var_names"] = options.split_names(given["var_names"])
    if model := _own_model(own_model, given):
        own = options.for_own_model(given, *_FOR_COMPARE)
        output = Output(out or default_folder(model.path), as_json)
        return output.deliver(lambda: comparisons.compare(model(), **own), ["draws"])
    _require_formula(formula, given["data"])
    problem = ModelOptions.taken_from(given)
    output = Output(out or default_folder(problem.data), as_json)
    [regression] = problem.regressions([formula])
    at = problem.new_rows([formula])
    stored = compared(regression.model, given["draws"], given["chains"])
    return output.deliver(lambda: regression.compare(at, **given), *stored)


@blrcheck.command(epilog=MODEL_HELP)
@click.argument("draws", type=PATH, nargs=-1, required=True)
@click.option(
    "--data", type=PATH, help="What the draws were fitted to: a table, or for --model a JSON file."
)
@options.formula_or_own_model
@options.model
@options.at
@click.option(
    "--var", multiple=True, metavar="OURS=THEIRS",
    help="The draws' name for weights, curve, prediction, a scale or a column. Repeatable.",
)  # fmt: skip
@click.option("--only", multiple=True, metavar="NAME", help="Check only this of ours. Repeatable.")
@options.independent
@options.tolerance(0.25)
@options.seed
@options.method
@options.reading
@options.output
def check(
    draws: tuple[Path, ...],
    formula: str,
    own_model: str | None,
    var: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Judge your own draws: NetCDF, Zarr, .npz, CmdStan CSV, CODA or a plain table.

    \b
    blrcheck check chain*.csv --data data.csv --formula 'y ~ x' --prior '*=Flat'
        --noise-sd 'HalfCauchy(2.5)' --var weights=beta --var noise_sd=sigma
    blrcheck check draws.nc --model model.py
    blrcheck check output_*.csv --model model.stan --data data.json
    """
    import comparisons
    from blrcheck.cli.model_options import ModelOptions, parse_aliases
    from blrcheck.cli.output import Output, default_folder
    from blrcheck.cli.own_model import OwnModel
    from comparisons.draws.sources import read_draws

    given["var_names"] = options.split_names(given["var_names"])
    if own_model is not None:
        model = OwnModel(own_model, given.pop("data"))
        aliases, reading = parse_aliases(var), options.take_reading(given)
        own = options.for_own_model(given, *_FOR_CHECK)
        output = Output(out or default_folder(draws[0]), as_json, draws)
        tree = read_draws(draws, reading)
        return output.deliver(
            lambda: comparisons.examine(tree, model(), var=aliases, **own), ["draws"]
        )
    _require_formula(formula, given["data"])
    problem, aliases = ModelOptions.taken_from(given), parse_aliases(var)
    output = Output(out or default_folder(draws[0]), as_json, draws)
    [regression] = problem.regressions([formula])
    tree, at = read_draws(draws, problem.other_files), problem.new_rows([formula])
    stored = ["hyperprior" if regression.model.is_integrated else "fixed"]
    return output.deliver(lambda: regression.examine(tree, at, var=aliases, **given), stored)


@blrcheck.command(epilog=MODEL_HELP)
@click.argument("data", type=PATH, required=False)
@options.formula
@options.own_model
@options.model_data
@options.model
@click.option("--simulations", default=200, show_default=True, help="A pass needs at least 100.")
@options.sampling(draws=500, form="whitened")
@options.scheduler
@options.reading
@options.output
def calibrate(
    formula: str,
    own_model: str | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Simulation-based calibration of a regression, or of your PyMC, Bambi or NumPyro model.

    Finished simulations are kept, so the same command goes on where it stopped.

    \b
    blrcheck calibrate data.csv --formula 't ~ x' --weight-sd default --noise-sd default
    blrcheck calibrate --model model.py
    """
    import comparisons
    from blrcheck.cli.model_options import ModelOptions
    from blrcheck.cli.output import Output, default_folder

    if model := _own_model(own_model, given):
        own = options.for_own_model(given, *_FOR_CALIBRATE)
        output = Output(out or default_folder(model.path), as_json)
        work: Callable[..., Any] = partial(comparisons.calibrate, model(), **own)
    else:
        _require_formula(formula, given["data"])
        problem = ModelOptions.taken_from(given)
        output = Output(out or default_folder(problem.data), as_json)
        [regression] = problem.regressions([formula])
        work = partial(regression.calibrate, **given)
    with _workers(scheduler) as executor:
        return output.deliver(lambda: work(executor=executor, journal=output.folder))


@blrcheck.command()
@click.option(
    "--sampler", "samplers", multiple=True, required=True, metavar="NAME | FILE.py:FUNCTION",
    help="nutpie, pymc, numpyro, blackjax, emcee, advi, pathfinder, or your own. Repeatable.",
)  # fmt: skip
@click.option("--problem", multiple=True, metavar="NAME", help="Repeatable. [default: all]")
@click.option("--seeds", default=3, show_default=True, help="Runs in each cell.")
@options.seed
@click.option("--draws", default=2_000, show_default=True, help="In each chain of a named sampler.")
@options.tolerance(0.25)
@click.option("--time-limit", default=300.0, show_default=True, help="Seconds for one run.")
@options.scheduler
@click.option("--out", type=PATH, metavar="DIR", help="Write a page and the JSON to this folder.")
@options.no_report
@options.as_json
def score(samplers: tuple[str, ...], out: Path | None, as_json: bool, **given: Any) -> int:
    """Run samplers on problems with exact answers, and measure their true errors.

    Your function takes (problem, seed), and returns draws of shape (chain, draw, problem.dim). The
    problem has log_density(x), gradient(x), start(seed) and pymc().

    \b
    blrcheck score --sampler nutpie --sampler mine.py:sample --problem funnel --out out/score
    """
    import comparisons
    from blrcheck.cli import output, user_code
    from blrcheck.storage import result_json, run_folder

    if out is not None:
        run_folder.require_writable(out)
    named, problems = dict(map(user_code.sampler_in, samplers)), given.pop("problem") or None
    with _workers(given.pop("scheduler")) as executor:
        found = comparisons.score(named, problems=problems, executor=executor, **given)
    found = output.with_command(found)
    click.echo(result_json.dumps(result_json.of_score(found)) if as_json else repr(found))
    if out is not None:
        click.echo(output.write(found, out), err=as_json)
    return found.exit_code


@blrcheck.command(epilog=MODEL_HELP)
@click.argument("file", metavar="NOTES.tex | MINE.py | VALUES.json", type=PATH)
@click.option(
    "--symbol", "symbols", multiple=True, metavar="YOURS=PRML",
    help="For a text: a symbol of yours, such as X=Phi. Repeatable.",
)  # fmt: skip
@click.option(
    "--out", type=PATH, metavar="DIR", help="For a text: write it there, typeset and marked."
)
@click.option("--sample", is_flag=True, help="For a text or functions: also use PyMC's draws.")
@options.seed
@click.option("--data", type=PATH, help="For values: the table that they were computed from.")
@click.option("--formula", metavar="F", help="For values: such as 't ~ gaussian(x, 9)'.")
@options.model
@options.at
@options.reading
@options.as_json
def validate(file: Path, as_json: bool, **given: Any) -> int:
    """Check your own derivation: its lines, its functions, or the numbers that it gave.

    A text is LaTeX, Markdown, plain text or a notebook, in the symbols of Bishop's PRML. Each step
    is judged by numbers, and the first that does not follow is named.

    A Python file is run. It defines any of posterior, log_evidence, em_step and mackay_step, of
    (design, targets, alpha, beta), and predictive, of those and new rows.

    A JSON file holds any of mean, cov, m, s2, log_evidence, weight_precision and noise_precision.

    \b
    blrcheck validate notes.tex --symbol X=Phi --symbol y=t --out out/notes
    blrcheck validate mine.py
    blrcheck validate values.json --data data.csv --formula 'y ~ x' --weight-sd 5 --noise-sd 0.5
    """
    from blrcheck.cli import validating
    from blrcheck.storage import result_json

    with contextlib.redirect_stdout(sys.stderr):  # PyMC's progress goes to standard output
        result = validating.validate(file, given)
    click.echo(result_json.dumps(result_json.of_validation(result)) if as_json else repr(result))
    if given["out"] is not None:
        click.echo(f"Report: {validating.write(result, given['out'])}", err=as_json)
    return result.exit_code


@blrcheck.command()
@click.argument("paths", metavar="RUN_DIR | DRAWS...", type=PATH, nargs=-1, required=True)
@options.own_model
@options.model_data
@options.var_names
@click.option(
    "--against", type=PATH, multiple=True, metavar="DRAWS",
    help="Another fit of the same data, to rank by LOO. Repeatable.",
)  # fmt: skip
@options.independent
@options.reading
@options.output
@click.option("--strict", is_flag=True, help="Exit with 3 if the diagnostics find a problem.")
def report(
    paths: tuple[Path, ...], out: Path | None, as_json: bool, strict: bool, **given: Any
) -> int:
    """Draw a stored run again, or report on any model's draws.

    With --model, what the draws lack for predictive checks, LOO and prior sensitivity is computed.
    It judges nothing, so without --strict it exits 0 once the page is written.
    """
    import comparisons
    from blrcheck.cli.output import Output, default_folder, exit_code, redraw
    from comparisons.draws.sources import is_zarr, read_draws

    if len(paths) == 1 and paths[0].is_dir() and not is_zarr(paths[0]):
        unused = "own_model", "model_data", "var_names", "against", "independent"
        options.require_unused(unused, "a stored run")
        return exit_code(redraw(paths[0], out, as_json), strict)
    model, against = _own_model(given.pop("own_model"), given), given.pop("against")
    output = Output(out or default_folder(paths[0]), as_json, [*paths, *against])
    reading = options.take_reading(given)
    draws = read_draws(paths, reading)
    given["against"] = {str(path): read_draws([path], reading) for path in against}
    given["var_names"] = options.split_names(given["var_names"])
    run = output.made(lambda: comparisons.diagnose(draws, model and model(), **given), ["draws"])
    return exit_code(run, strict)


def _own_model(named: str | None, given: dict[str, Any]) -> "OwnModel | None":
    """Take its --data out of `given`."""
    from blrcheck.cli.own_model import OwnModel

    if (data := given.pop("model_data")) is not None and named is None:
        raise click.UsageError(
            "Here --data is for --model. Give a formula's table as it is, first."
        )
    return None if named is None else OwnModel(named, data)


def _require_formula(formula: object, data: Path | None) -> None:
    if formula is None or data is None:
        raise click.UsageError("Give a table and its --formula, or your own --model.")


@contextlib.contextmanager
def _workers(scheduler: str | None) -> Iterator[Any]:
    """A Dask cluster's executor, or None for this machine. Ctrl-C stops the workers of either."""
    from comparisons.calibration import parallel

    cluster = parallel.dask_executor(scheduler) if scheduler else contextlib.nullcontext()
    with unwinding(), cluster as executor:
        yield executor
