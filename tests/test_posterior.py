"""The full posterior, against importance sampling of densities that are written out here."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import DATA, HERE, read, shell, study, values

import oddsfit

SHAPES = {"t": stats.t(7), "normal": stats.norm(), "cauchy": stats.cauchy()}
FRAME, SMALL = study(1, 600), study(2, 60)


def bayes(formula, frame, **options):
    return oddsfit.fit(formula, frame, method="bayes", **options)


def weighed(log_density, size, count=60_000):
    """Points from a wide t, which is fitted to the density twice over, and their weights."""
    found = optimize.minimize(lambda point: -log_density(point[None])[0], np.full(size, 0.1))
    centre, spread = found.x, found.hess_inv
    for draws in (count // 10, count):
        proposal = stats.multivariate_t(centre, 1.2 * spread, df=4, seed=0)
        points = proposal.rvs(draws)
        with np.errstate(all="ignore"):
            logs = np.concatenate([log_density(part) for part in np.array_split(points, 20)])
        weights = special.softmax(np.nan_to_num(logs, nan=-np.inf) - proposal.logpdf(points))
        centre, spread = weights @ points, np.cov(points.T, aweights=weights)
    return points, weights


def quantiles(draws, weights):
    return np.quantile(draws, [0.025, 0.5, 0.975], axis=0, weights=weights, method="inverted_cdf")


def assert_posterior(estimates, intervals, draws, weights):
    """Medians within a twentieth, and bounds within an eighth, of half the interval's width."""
    low, median, high = quantiles(draws, weights)
    half = (high - low) / 2
    assert_allclose((estimates - median) / half, 0, atol=0.05)
    assert_allclose((np.transpose(intervals) - [low, high]) / half, 0, atol=0.125)


def assert_terms(fit, draws, weights):
    assert_posterior(values(fit), values(fit, "ci"), draws, weights)
    found = [term["posterior"]["p_positive"] for term in fit.to_dict()["terms"]]
    assert_allclose(found, weights @ (draws > 0), atol=0.025)
    assert fit.converged


def slope_prior(slope, column, shape="t"):
    unit = np.ptp(column) if column.nunique() == 2 else 2 * column.std()
    return SHAPES[shape].logpdf(slope * unit / 2.5)


def binary_density(frame, shape="t", link=special.log_expit):
    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * frame.a.to_numpy()
        prior = SHAPES[shape].logpdf(eta.mean(axis=1) / 10)
        prior += slope_prior(points[:, 1], frame.a, shape)
        return prior + link(eta * (2 * frame.y.to_numpy() - 1)).sum(axis=1)

    return log_density


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [12, 300])
def test_a_binary_posterior(shape, rows):
    frame = FRAME[:rows]
    fit = bayes("y ~ a", frame, prior=shape, draws=16_000)
    assert_terms(fit, *weighed(binary_density(frame, shape), 2))


def test_a_probit_posterior():
    fit = bayes("y ~ a", SMALL, link="probit", draws=16_000)
    assert_terms(fit, *weighed(binary_density(SMALL, link=special.log_ndtr), 2))


def test_separated_data_have_a_posterior_and_a_warning():
    frame = SMALL[:20].assign(y=lambda own: (own.a > 0).astype(int))
    with pytest.warns(oddsfit.SeparationWarning, match="only the prior bounds"):
        fit = bayes("y ~ a", frame, draws=40_000)
    assert (fit.separation, fit.to_dict()["posterior"]["sampler"]) == ("complete", "nuts")
    assert_terms(fit, *weighed(binary_density(frame), 2))


def test_a_terms_own_prior():
    def log_density(points):
        eta = points[:, :1] + points[:, 1:] * SMALL.a.to_numpy()
        prior = -0.5 * ((points[:, 1] + 1) / 0.2) ** 2 - 0.5 * ((eta.mean(axis=1) - 2) / 0.5) ** 2
        return prior + special.log_expit(eta * (2 * SMALL.y.to_numpy() - 1)).sum(axis=1)

    centres, scales = {"a": -1, "(Intercept)": 2}, {"a": 0.2, "(Intercept)": 0.5}
    fit = bayes(
        "y ~ a", SMALL, prior="normal", prior_centre=centres, prior_scale=scales, draws=16_000
    )
    assert_terms(fit, *weighed(log_density, 2))


@pytest.mark.parametrize("rows", [25, 200])
def test_an_ordinal_posterior(rows):
    frame = FRAME[:rows].assign(grade=FRAME.grade.clip(upper=2), a=FRAME.a + 5)
    a, grade = frame.a.to_numpy(), frame.grade.to_numpy()

    def log_density(points):
        slope, cuts = points[:, :1], np.cumsum(points[:, 1:] + [0, 1], axis=1)
        edges = np.pad(cuts, [(0, 0), (1, 1)], constant_values=[(0, 0), (-np.inf, np.inf)])
        eta = slope * (a - a.mean())
        chances = special.expit(edges[:, grade + 1] - eta) - special.expit(edges[:, grade] - eta)
        prior = slope_prior(slope[:, 0], frame.a) + SHAPES["t"].logpdf(cuts / 10).sum(axis=1)
        return prior + np.log(np.maximum(chances, 1e-300)).sum(axis=1)

    points, weights = weighed(log_density, 3)
    points[:, 1:] = np.cumsum(points[:, 1:] + [0, 1], axis=1) + points[:, :1] * a.mean()
    assert_terms(bayes("grade ~ a", frame, family="ordinal", draws=16_000), points, weights)


def test_a_multinomial_posterior():
    frame = SMALL.assign(grade=SMALL.grade.clip(upper=2))

    def log_density(points):
        eta = points[:, ::2, None] + points[:, 1::2, None] * frame.a.to_numpy()
        logs = special.log_softmax(np.pad(eta, [(0, 0), (1, 0), (0, 0)]), axis=1)
        prior = SHAPES["t"].logpdf(eta.mean(axis=2) / 10) + slope_prior(points[:, 1::2], frame.a)
        return prior.sum(axis=1) + logs[:, frame.grade, range(len(frame))].sum(axis=1)

    fit = bayes("grade ~ a", frame, family="multinomial", draws=16_000)
    assert_terms(fit, *weighed(log_density, 4))


def test_correlated_random_effects():
    rng = np.random.default_rng(0)
    eta = rng.multivariate_normal([0, 0.5], [[0.6, 0.3], [0.3, 0.5]], 25) @ [[1, 1], [0, 1]]
    ill = rng.binomial(8, special.expit(eta))
    frame = pd.DataFrame({"site": np.repeat(range(25), 2), "x": [0, 1] * 25, "ill": ill.ravel()})
    nodes, masses = np.polynomial.hermite_e.hermegauss(16)
    first, second = (own.ravel() for own in np.meshgrid(nodes, nodes))
    counts = np.column_stack([ill, 8 - ill])

    def log_density(points):
        start, slope, *logs, angle = points.T[:, :, None]
        (low, high), rho = np.exp(logs), np.tanh(angle)
        eta = start + low * first
        eta = np.stack([eta, eta + slope + high * (rho * first + np.sqrt(1 - rho**2) * second)], -1)
        sites = special.log_expit(np.concatenate([eta, -eta], axis=-1)) @ counts.T
        sites = np.outer(masses, masses).ravel() @ np.exp(sites)
        prior = SHAPES["t"].logpdf([(start + slope / 2) / 10, slope / 2.5]).sum(axis=0)
        prior += (stats.t(3).logpdf(np.exp(logs) / 2.5) + logs).sum(axis=0) + np.log1p(-(rho**2))
        return prior[:, 0] + np.log(sites).sum(axis=1)

    points, weights = weighed(log_density, 5, 30_000)
    fit = bayes("cbind(ill, well) ~ x + (x | site)", frame.assign(well=8 - frame.ill), draws=12_000)
    assert_terms(fit, points[:, :2], weights)
    [found] = fit.to_dict()["random"]
    assert_posterior(found["sd"], found["sd_ci"], np.exp(points[:, 2:4]), weights)
    want = quantiles(np.tanh(points[:, 4]), weights)[1]
    assert found["correlation"][0][1] == pytest.approx(want, abs=0.05)


@pytest.fixture(scope="module")
def fit():
    return bayes("y ~ a + b + g", FRAME)


def chances(fit, frame):
    """Each draw's probabilities for each row."""
    columns = [np.ones(len(frame)), frame.a, frame.b, frame.g == "q", frame.g == "r"]
    return special.expit(fit.draws().reshape(-1, 5) @ np.array(columns, dtype=float))


def central(draws):
    return np.quantile(draws, [0.5, 0.025, 0.975], axis=0)


def summary(own):
    return [own["estimate"], *own["ci"]]


def test_the_table_is_that_of_the_draws(fit):
    draws = fit.draws()
    assert draws.shape == (4, 1000, 5)
    assert fit.to_dict()["posterior"]["sampler"] == "independence"
    flat = draws.reshape(-1, 5)
    assert_allclose(np.column_stack([values(fit), values(fit, "ci")]), central(flat).T)
    assert_allclose(np.asarray(fit.vcov), np.cov(flat.T))
    assert_allclose(
        summary(fit.contrasts("a - 2*b")["contrasts"][0]), central(flat[:, 1:3] @ [1, -2])
    )
    assert_allclose(summary(fit.ratio("b", "a")), central(flat[:, 2] / flat[:, 1]))


def test_intervals_of_predictions_effects_and_margins_are_those_of_the_draws(fit):
    found = fit.predict_interval(FRAME)
    assert_allclose([found["lower"], found["upper"]], central(chances(fit, FRAME))[1:])
    assert_allclose(fit.predict(FRAME), central(chances(fit, FRAME))[0], atol=0.01)
    risks = {level: chances(fit, FRAME.assign(g=level)).mean(axis=1) for level in "pq"}
    effects = {own["name"]: own for own in fit.effects(FRAME)["effects"]}
    assert_allclose(summary(effects["g[q]"]["risk_difference"]), central(risks["q"] - risks["p"]))
    slopes = (chances(fit, FRAME) * (1 - chances(fit, FRAME))).mean(axis=1)
    slopes *= fit.draws()[..., 1].ravel()
    assert_allclose(summary(effects["a"]["marginal_effect"]), central(slopes))
    margins = fit.margins(FRAME, at="g")
    assert_allclose(summary(margins["risks"][1]), central(risks["q"]))
    ratio = margins["comparisons"][0]["risk_ratio"]
    assert_allclose(summary(ratio), central(risks["q"] / risks["p"]), rtol=1e-5)
    assert ratio["p_positive"] == np.mean(risks["q"] > risks["p"])


def test_draws_follow_the_seed_and_not_the_threads():
    for frame, formula in ((FRAME, "y ~ a"), (SMALL, "y ~ a + (1 | set)")):
        first, serial, other = (
            bayes(formula, frame, **how).draws() for how in ({}, {"threads": 1}, {"seed": 1})
        )
        assert np.array_equal(first, serial)
        assert not np.array_equal(first, other)


def test_too_few_draws_are_said_to_be():
    with pytest.warns(oddsfit.OddsfitWarning, match="have not mixed in 200 draws"):
        assert not bayes("y ~ a", SMALL, draws=200).converged


def test_a_saved_mixed_model_predicts_as_it_did():
    frame = pd.read_csv(HERE / "new-models/data/cbpp.csv")
    fit = bayes("cbind(incidence, healthy) ~ (1 | herd)", frame)
    rows, loaded = pd.DataFrame({"herd": [1, 99]}), pickle.loads(pickle.dumps(fit))
    (known, *narrow), (_, *wide) = np.transpose([*fit.predict_interval(rows).values()])
    np.testing.assert_equal(loaded.predict_interval(rows), fit.predict_interval(rows))
    own = fit.group_effects()["effects"][0]
    assert special.logit(known) == pytest.approx(values(fit)[0] + own["estimate"], abs=1e-9)
    assert narrow[0] < known < narrow[1] and own["ci"][0] < own["estimate"] < own["ci"][1]
    assert wide[0] < 1 / (1 + frame.healthy.sum() / frame.incidence.sum()) < wide[1]


def test_loo_is_near_leaving_each_row_out():
    points, weights = weighed(binary_density(SMALL), 2)
    eta = points[:, :1] + points[:, 1:] * SMALL.a.to_numpy()
    want = -np.log(weights @ (1 / special.expit(eta * (2 * SMALL.y.to_numpy() - 1))))
    fits = [bayes(formula, SMALL, draws=16_000) for formula in ("y ~ a", "y ~ 1")]
    own, null = fits[0].loo(SMALL, fits[1])["models"]
    assert [own["elpd"], own["std_error"]] == pytest.approx(
        [want.sum(), want.std(ddof=1) * 60**0.5], abs=0.08
    )
    assert own["difference"] - null["difference"] == pytest.approx(own["elpd"] - null["elpd"])
    assert null["p_loo"] == pytest.approx(1, abs=0.1)
    with pytest.raises(oddsfit.OddsfitError, match="not the rows that the model was fitted to"):
        fits[0].loo(SMALL[1:])


def test_counts_have_the_posterior_and_the_loo_of_their_rows():
    counted = SMALL.assign(count=SMALL.index % 3)
    rows = counted.loc[counted.index.repeat(counted["count"])]
    fits = bayes("y ~ a", counted, weights="count"), bayes("y ~ a", rows)
    assert_allclose(*map(values, fits), atol=0.05)
    scores = [
        fit.loo(own)["models"][0]["elpd"] for fit, own in zip(fits, (counted, rows), strict=True)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.3)


def test_the_shell_the_report_and_the_papers_table(tmp_path):
    file, model = DATA / "birthwt.csv", tmp_path / "model.json"
    text = shell("fit", file, "low ~ smoke + lwt", "--method", "bayes", "-o", model).stdout
    assert "P(> 0)" in text and "R-hat is at most 1.00" in text
    fit, draws = oddsfit.load(model), pd.read_csv(io.StringIO(shell("draws", model).stdout))
    assert_allclose(draws[fit.terms], fit.draws().reshape(-1, 3))
    assert draws[".chain"].value_counts().to_dict() == dict.fromkeys([1, 2, 3, 4], 1000)
    assert "ELPD" in shell("loo", model, file).stdout
    assert {"density-2", "trace-3"} <= fit.report(read("birthwt")).plots.keys()
    assert "credible interval" in oddsfit.table(fit, data=file).to_markdown()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"cluster": "set"}, "random effect"),
        ({"draws": 5}, "from 100"),
        ({"prior_scale": {"a": 0}}, "above 0"),
        ({"prior_scale": {"z": 1}}, "no term `z`"),
        ({"penalty": 1}, "a method of its own"),
    ],
)
def test_what_is_refused(options, said):
    with pytest.raises(oddsfit.OddsfitError, match=said):
        bayes("y ~ a", SMALL, **options)
