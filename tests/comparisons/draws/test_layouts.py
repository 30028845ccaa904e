"""Draws as samplers save them: every layout gives the same answer, and no bookkeeping is lost."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from analytic import InputError, Model, fit
from comparisons import check, diagnose
from comparisons.draws.reader import Draws
from tests.cases import gaussian_draws, sample_of

X = np.linspace(1, 3, 20)
NAMES = ["Intercept", "km/h"]
MODEL = Model(np.c_[np.ones(20), X], np.sin(X), names=NAMES, weight_sd=5, noise_sd=0.5)
WEIGHTS = gaussian_draws(MODEL, (4, 300))
STANDARD, AXES = {"mu": stats.norm()}, ("chain", "draw")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape or (4, 1000))


def slow(chains, draws, correlation, seed=0):
    shocks = normal(chains, draws, seed=seed)
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


def frame(**columns):
    chain, draw = np.indices(next(iter(columns.values())).shape)
    columns = {"chain": chain, "draw": draw} | columns
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})


def tree(**groups):
    return az.from_dict(groups)


DATASET = xr.Dataset(
    {"weights": ((*AXES, "column"), WEIGHTS[..., ::-1]), "other": (AXES, normal(4, 300))},
    {"chain": range(4), "draw": range(300), "column": NAMES[::-1]},
)
TREE = xr.DataTree.from_dict({"posterior": DATASET})
WIDE = frame(**dict(zip(NAMES, np.moveaxis(WEIGHTS, -1, 0), strict=True)))
BARE = WIDE[NAMES]
TIDY = WIDE.melt(["chain", "draw"], var_name=".variable", value_name=".value")
OBJECTS = {
    "extracted": az.extract(TREE, keep_dataset=True),
    "an extracted array": az.extract(TREE, var_names="weights"),
    "a dict of labelled arrays": dict(DATASET.transpose().data_vars),
    "labelled and bare arrays": {"weights": DATASET.weights, "other": normal(4, 300)},
    "groups in a dict": {"posterior": {"weights": WEIGHTS}},
    "emcee": {"weights": WEIGHTS.swapaxes(0, 1)},
    "a tree's dict": TREE.to_dict(),
    "tidy, of one vector": frame(**{f"{j}": WEIGHTS[..., j] for j in range(2)})
    .melt(["chain", "draw"], var_name="i", value_name=".value")
    .assign(**{".variable": "weights"}),
    "lists": {"weights": WEIGHTS.tolist()},
    "a dict of columns": {name: column.to_numpy() for name, column in WIDE.items()},
    "a dict of series": dict(WIDE.set_index(["chain", "draw"]).items()),
    "an index": WIDE.set_index(["draw", "chain"]).sort_index(),
    "concatenated": pd.concat([BARE[WIDE.chain == c].reset_index(drop=True) for c in range(4)]),
    "concatenated with keys": pd.concat({c: BARE[WIDE.chain == c] for c in range(4)}),
    "named chains": WIDE.assign(chain=WIDE.chain.map("chain {}".format)),
    "long": DATASET.to_dataframe(),
    "tidy": TIDY,
    "groups in columns": WIDE.rename(columns={name: ("posterior", name) for name in NAMES}),
    "rstanarm": WIDE.rename(columns={"Intercept": "(Intercept)"}),
    "brms": WIDE.rename(columns={n: f"b_{n}" for n in NAMES}).assign(Intercept=WIDE.Intercept + 1),
}
FILES = {
    "a.npz": lambda path: np.savez(path, weights=WEIGHTS),
    "packed.npz": lambda path: np.savez_compressed(path, weights=WEIGHTS, seed=3),
    "weights.npy": lambda path: np.save(path, WEIGHTS),
    "a.zarr": lambda path: TREE.to_zarr(path, consolidated=False),
    "old.zarr": lambda path: TREE.to_zarr(path, zarr_format=2),
    "three.nc": lambda path: DATASET.to_netcdf(path, engine="scipy"),
    "no groups.nc": DATASET.to_netcdf,
    "long.csv": DATASET.to_dataframe().to_csv,
    "tidy.csv": TIDY.to_csv,
    "concatenated.csv": OBJECTS["concatenated"].to_csv,
    "keyed.csv": OBJECTS["concatenated with keys"].to_csv,
    "savetxt.csv": lambda path: np.savetxt(path, WIDE, delimiter=",", header=",".join(WIDE)),
    "indexed.parquet": WIDE.set_index(["chain", "draw"]).to_parquet,
}


def weights_in(source):
    return sample_of(source, MODEL).weights


@pytest.mark.parametrize("source", OBJECTS.values(), ids=OBJECTS)
def test_every_object_gives_the_same_weights(source):
    assert_array_equal(weights_in(source), WEIGHTS)


@pytest.mark.filterwarnings("ignore::Warning:zarr")
@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_weights(name, tmp_path):
    FILES[name](tmp_path / name)
    assert_allclose(weights_in(tmp_path / name), WEIGHTS, rtol=1e-15)
    assert weights_in([tmp_path / name] * 2).shape == (8, 300, 2)
    assert diagnose(tmp_path / name).health.chains == 4


def test_pickled_arrays_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", weights=np.array([{}]))
    with pytest.raises(InputError, match="plain arrays"):
        weights_in(tmp_path / "a.npz")


def test_a_long_table_with_two_dimensions():
    data = DATASET.assign(cov=((*AXES, "i", "j"), normal(4, 300, 2, 3)))
    draws = Draws(data.to_dataframe())
    assert_array_equal(draws.take("cov", (2, 3)), data["cov"])
    assert_array_equal(draws.take("other", ()), data["other"])


def test_a_table_of_1100_columns(tmp_path):
    values = normal(2, 20, 1100)
    frame(**{f"w[{j}]": values[..., j] for j in range(1100)}).to_csv(tmp_path / "a.csv", quoting=2)
    assert_array_equal(Draws(tmp_path / "a.csv").take("w", (1100,)), values)


@pytest.mark.parametrize(("chains", "correlation"), [(2, 0.5), (4, -0.4), (32, 0.95), (250, 0.99)])
def test_interleaved_chains_are_taken_apart(chains, correlation):
    values = slow(chains, 1000, correlation)
    flat = values.T.ravel()
    for source in ({"mu": flat}, pd.DataFrame({"mu": flat}), tree(posterior={"mu": flat[None]})):
        assert_array_equal(Draws(source, {"mu": ()}).take("mu", ()), values)
    pystan = {"mu": np.stack([flat, -flat])}
    assert_array_equal(Draws(pystan, {"mu": (2,)}).take("mu", (2,))[..., 0], values)


@pytest.mark.parametrize("correlation", [-0.9, 0, 0.5, 0.999])
def test_one_chain_stays_one(correlation):
    for seed in range(20):
        draws = Draws({"mu": slow(1, 4000, correlation, seed)[0]}, {"mu": ()})
        assert draws.take("mu", ()).shape == (1, 4000)


@pytest.mark.parametrize("shape", [(32, 500), (500, 32), (100, 100), (100, 12)])
def test_chains_run_along_the_autocorrelated_axis(shape):
    values = slow(*shape, 0.7)
    for stored in (values, values.T):
        assert_array_equal(Draws({"mu": stored}, {"mu": ()}).take("mu", ()), values)


def every_way_in(folder, **columns):
    values = {"mu": normal()} | columns
    frame(**values).to_csv(folder / "a.csv", index=False)
    yield from (values, frame(**values), folder / "a.csv", tree(posterior=values))
    yield tree(posterior={"mu": normal()}, sample_stats=columns)
    yield {"posterior": {"mu": normal()}, "sample_stats": columns}
    yield {"mu": normal(), "info": columns}
    yield tree(posterior={"mu": normal()}, sample_stats=columns).posterior
    yield xr.Dataset({"mu": (AXES, normal())}, {name: (AXES, v) for name, v in columns.items()})
    yield frame(mu=normal(), **{f"('sample_stats', '{n}')": v for n, v in columns.items()})


@pytest.mark.parametrize(
    "name",
    [
        "diverging", "divergent__", "is_divergent", "Diverged", "has_divergence", "numerical_error",
        "num_divergent", "sample_stats.diverging",
    ],
)  # fmt: skip
def test_divergences_under_any_name_forbid_a_pass(name, tmp_path):
    flags = np.arange(4000).reshape(4, 1000) % 50 == 7
    for source in every_way_in(tmp_path, **{name: flags}):
        result = check(source, STANDARD)
        assert (result.verdict, result.health.divergences) == ("inconclusive", 80)


def test_divergences_of_several_steps_and_running_totals():
    flags = np.zeros((4, 1000, 2), dtype=bool)
    flags[2, 300, 1] = True
    for statistics in ({"diverging": flags}, {"divergences": flags.sum(2).cumsum(1) * 2}):
        draws = tree(posterior={"mu": normal()}, sample_stats=statistics)
        assert check(draws, STANDARD).health.divergences == 1


@pytest.mark.parametrize(
    ("kept", "renumber", "diverged", "count"),
    [
        (slice(200, None), False, 700, 1),
        (slice(200, None), False, 100, 0),
        (slice(200, None), True, 1100, 1),
        (slice(None, None, 2), False, 701, 1),
    ],
    ids=["kept", "in the burn-in", "renumbered", "thinned out"],
)
def test_groups_cut_to_different_lengths(kept, renumber, diverged, count):
    flags = np.zeros((4, 1200), dtype=bool)
    flags[1, diverged] = True
    draws = tree(posterior={"mu": normal(4, 1200)}, sample_stats={"diverging": flags})
    cut = draws["posterior"].to_dataset().isel(draw=kept)
    draws["posterior"] = cut.assign_coords(draw=range(1000)) if renumber else cut
    assert check(draws, STANDARD).health.divergences == count


def test_divergences_that_fit_no_draw_still_count():
    assert check({"mu": normal(), "diverging": np.eye(4, 1200)}, STANDARD).health.divergences == 4
    table = frame(mu=normal(), diverging=np.arange(4000) == 3999).drop(range(900, 1000))
    result = check(table, STANDARD)
    assert (result.health.draws, result.health.divergences) == (900, 1)
    assert result.unchecked == ("the 300 draws beyond the shortest chain's 900",)


@pytest.mark.parametrize(
    "name",
    ["warmup", "tune", "is_warmup", "Burn-in", "warmup__", "phase", "isWarmup", "sampler_0__tune"],
)
def test_warm_up_is_left_out(name, tmp_path):
    flags = np.tile(np.arange(1000) < 980, (4, 1))
    marks = np.where(flags, "Warmup", "Sampling") if name == "phase" else flags
    for source in every_way_in(tmp_path, **{name: marks}, diverging=flags):
        result = check(source, STANDARD)
        assert (result.verdict, result.health.draws) == ("inconclusive", 20)
        assert result.health.divergences == 0


@pytest.mark.parametrize("name", [".log_weight", "logwt", "importance_weight", "weight"])
def test_importance_weights_are_applied(name, tmp_path):
    tilt = np.exp(normal() / 2) / np.exp(normal() / 2).sum()
    for source in every_way_in(tmp_path, **{name: np.log(tilt) if "log" in name else tilt}):
        assert check(source, STANDARD).verdict == "fail"
        assert check(source, {"mu": stats.norm(0.5)}, independent=True).verdict == "pass"


def test_weights_that_a_few_draws_dominate_forbid_a_pass():
    weights = np.random.default_rng(0).pareto(1.0, (4, 50_000))
    weights = np.minimum(weights, np.sort(weights, axis=None)[-20])
    result = check({"mu": normal(4, 50_000), "log_weight": np.log(weights)}, STANDARD, tolerance=1)
    assert result.verdict == "inconclusive"
    assert "Pareto k" in result.reasons[0]


def test_a_parameter_is_not_taken_for_bookkeeping():
    weight = np.exp(normal(seed=1))
    assert check({"weight": weight}, {"weight": stats.lognorm(1)}).verdict == "pass"
    assert check({"mu": normal(), "weight": normal(seed=1)}, STANDARD).verdict == "pass"
    assert check({"mu": normal(), "kl_divergence": weight}, STANDARD).verdict == "pass"
    with pytest.raises(InputError, match="may be a parameter, or"):
        check({"mu": normal(), "weight": weight}, STANDARD)


@pytest.mark.parametrize("count", [20, 7])
def test_predictions_are_taken_from_the_group_of_their_rows(count):
    at = np.c_[np.ones(count), np.linspace(4, 6, count)]
    old, new = (
        WEIGHTS @ r.T + 0.5 * normal(4, 300, len(r), seed=9) for r in (MODEL.rows.design, at)
    )
    draws = az.from_dict({"posterior": {"weights": WEIGHTS}})
    draws["posterior_predictive"] = xr.Dataset({"y": ((*AXES, "row"), old)})
    draws["predictions"] = xr.Dataset({"y": ((*AXES, "point"), new)})
    for rows in (at, None, MODEL.rows.design):
        assert check(draws, MODEL, at=rows, var={"prediction": "y"}).verdict == "pass"


def test_thinned_predictions_cost_draws_only_if_they_are_checked():
    draws = TREE.copy()
    curve = xr.DataArray(WEIGHTS @ MODEL.rows.design.T, DATASET.other.coords, (*AXES, "row"))
    draws["posterior_predictive"] = curve[:, ::2].to_dataset(name="y")
    assert check(draws, MODEL).health.draws == 300
    result = check(draws, MODEL, var={"curve": "y"}, tolerance=0.3)
    assert (result.verdict, result.health.draws) == ("pass", 150)
    assert "the 600 draws that have no predictions" in result.unchecked


def test_recorded_rows_go_by_their_labels():
    draws = TREE.copy()
    at = xr.DataArray([[1.5, 1], [4, 1]], {"column": NAMES[::-1]}, ("point", "column"))
    draws["constant_data"] = at.to_dataset(name="at")
    assert_allclose(sample_of(draws, MODEL).at, [[1, 1.5], [1, 4]])


def test_a_cmdstan_file_cut_anywhere_in_its_last_line(tmp_path):
    rows = "".join(f"-1,0,{value}\n" for value in normal(30))
    paths, last = [tmp_path / "whole.csv", tmp_path / "cut.csv"], "-0.41,0,-1.25e-01"
    header = "# method = sample\nlp__,divergent__,mu\n"
    paths[0].write_text(header + rows + last + "\n# Elapsed")
    for length in range(len(last) + 1):
        paths[1].write_text(header + rows + last[:length])
        draws = Draws(paths)
        assert_allclose(draws.take("mu", ()), [normal(30)] * 2)
        assert not draws.diverging.any()


def test_brms_through_cmdstan():
    table = frame(
        **{"b.1": WEIGHTS[..., 1], "b_Intercept": WEIGHTS[..., 0]}, Intercept=normal(4, 300)
    )
    result = check(table, fit(MODEL), var={"weights": "b"})
    assert result.verdict == "pass"


def test_bookkeeping_along_one_axis_counts():
    draws = xr.Dataset({"mu": (AXES, normal())})
    assert check(draws.assign(warmup=("draw", np.arange(1000) < 980)), STANDARD).health.draws == 20
    totalled = draws.assign(divergences=("chain", [0, 20, 0, 60]))
    assert check(totalled, STANDARD).health.divergences == 80
    twice = totalled.assign(diverging=(AXES, np.arange(4000).reshape(4, 1000) % 50 == 0))
    assert check(twice, STANDARD).health.divergences == 80


def test_one_variable_as_pandas_saves_it(tmp_path):
    pd.DataFrame({"mu": normal().ravel()}).to_csv(tmp_path / "mu.csv")
    assert check(tmp_path / "mu.csv", STANDARD).verdict == "pass"


def test_one_npy_for_each_chain(tmp_path):
    paths = [tmp_path / f"weights_{chain}.npy" for chain in range(4)]
    for path, chain in zip(paths, WEIGHTS, strict=True):
        np.save(path, chain)
    assert_array_equal(weights_in(paths), WEIGHTS)


def test_pymcs_predictions_are_not_taken_to_be_at_the_datas_rows():
    draws = tree(posterior={"weights": WEIGHTS}, predictions={"prediction": normal(4, 300, 20)})
    with pytest.raises(InputError, match="Give their rows with --at"):
        check(draws, MODEL)
