"""The nested and the mixed logit, against likelihoods that are written out here."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from support import HERE, shell, values

import oddsfit

SETS = {"family": "conditional", "strata": "set", "alternative": "alt"}
NESTS = np.array(["bus", "bus", "rail", "rail", "car"])
PEOPLE, TASKS = 120, 5


def table(seed, utility):
    rng, sets = np.random.default_rng(seed), PEOPLE * TASKS
    frame = pd.DataFrame(rng.normal(size=(5 * sets, 4)), columns=[*"abcd"])
    frame["set"], frame["alt"] = np.divmod(frame.index, 5)
    frame["nest"], frame["person"] = NESTS[frame.alt], frame["set"] // TASKS
    frame["town"], frame["a"] = frame.person % 60, frame.a + 2
    chances = utility(frame, rng)
    picks = (rng.random((sets, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return frame.assign(chosen=(frame.alt == picks[frame["set"]]).astype(int))


def nested(frame, params):
    utilities = (frame[["a", "b"]].to_numpy() @ params[:2]).reshape(-1, 5)
    lambdas = np.array([params[2], params[2], params[3], params[3], 1])
    odds = np.exp(utilities / lambdas)
    totals = odds @ (NESTS[:, None] == NESTS)
    shares = odds * totals ** (lambdas - 1)
    return shares / shares.sum(axis=1, keepdims=True)


def tasted(frame, rng):
    tastes = rng.normal(size=(PEOPLE, 4)) * [0.6, 0.9, 0.7, 0.8] + [-1, 0.5, 0.3, 0]
    utilities = (frame[[*"abcd"]] * tastes[frame.person]).sum(axis=1).to_numpy()
    return special.softmax(utilities.reshape(-1, 5), axis=1)


NESTED = table(0, lambda frame, _: nested(frame, [-1, 0.5, 0.4, 0.7]))
MIXED = table(1, tasted)


def picked(frame, chances):
    return chances[..., frame.chosen.to_numpy().reshape(-1, 5) == 1]


def assert_maximum(fit, by_unit, params, count, clusters=None, within=1e-3):
    """The fit is where the likelihood peaks, with the errors of its first `count` parameters."""
    inverse = np.linalg.inv(-approx_hess(params, lambda own: by_unit(own).sum()))
    scores = approx_fprime(params, by_unit, centered=True)
    assert_allclose(inverse @ scores.sum(axis=0) / np.diag(inverse) ** 0.5, 0, atol=within)
    assert fit.log_likelihood == pytest.approx(by_unit(params).sum(), abs=3 * within)
    if clusters is not None:
        totals = pd.DataFrame(scores).groupby(clusters).sum().to_numpy()
        inverse = inverse @ totals.T @ totals @ inverse * len(totals) / (len(totals) - 1)
    assert_allclose(values(fit, "std_error"), np.diag(inverse)[:count] ** 0.5, rtol=within)


@pytest.mark.parametrize("cluster", [None, "town"])
def test_a_nested_logit_with_a_nest_of_one(cluster):
    rows = NESTED.sample(frac=1, random_state=0)
    fit = oddsfit.fit("chosen ~ a + b", rows, nests="nest", cluster=cluster, **SETS)
    assert fit.terms == ["a", "b", "dissimilarity[bus]", "dissimilarity[rail]"]
    by_set = lambda own: np.log(picked(NESTED, nested(NESTED, own)))  # noqa: E731
    assert_maximum(fit, by_set, values(fit), 4, cluster and NESTED.town[::5].to_numpy())
    loaded = pickle.loads(pickle.dumps(fit))
    assert_allclose(loaded.predict(NESTED), nested(NESTED, values(fit)).ravel())
    test, gaps = fit.to_dict()["plain_logit_test"], values(fit)[2:] - 1
    plain = oddsfit.fit("chosen ~ a + b", NESTED, **SETS)
    wald = gaps @ np.linalg.solve(np.asarray(fit.vcov)[2:, 2:], gaps) * 58 / 59 / 2
    ratio = 2 * (fit.log_likelihood - plain.log_likelihood)
    assert (test["statistic"], test["df"]) == pytest.approx((wald if cluster else ratio, 2))


def rule(dimensions, points):
    nodes, masses = np.polynomial.hermite_e.hermegauss(points)
    grid = np.indices([points] * dimensions).reshape(dimensions, -1).T
    return nodes[grid], (masses / masses.sum())[grid].prod(axis=1)


def at_points(frame, coefficients):
    """The probabilities at each point, which has coefficients for the first few columns."""
    utilities = coefficients @ frame[[*"abcd"[: coefficients.shape[1]]]].to_numpy().T
    return special.softmax(utilities.reshape(len(coefficients), -1, 5), axis=2)


def by_point(coefficients):
    return picked(MIXED, at_points(MIXED, coefficients)).reshape(-1, PEOPLE, TASKS).prod(axis=2)


def factor(fit):
    [own] = fit.to_dict()["random"]
    return np.linalg.cholesky(np.outer(own["sd"], own["sd"]) * own["correlation"])


@pytest.mark.parametrize(("lognormal", "cluster"), [(None, None), ("a", "town")])
def test_two_correlated_tastes(lognormal, cluster):
    rows = MIXED.sample(frac=1, random_state=0)
    formula = "chosen ~ a + b + c + (0 + a + b | person)"
    fit = oddsfit.fit(formula, rows, lognormal=lognormal, cluster=cluster, **SETS)
    points, masses = rule(2, 24)

    def coefficients(params):
        effects = np.pad(points @ [params[3:5], [0, params[5]]], [(0, 0), (0, 1)])
        own = params[:3] + effects
        own[:, 0] = params[0] * np.exp(effects[:, 0]) if lognormal else own[:, 0]
        return own

    params = np.r_[values(fit), factor(fit)[np.tril_indices(2)]]
    by_person = lambda own: np.log(masses @ by_point(coefficients(own)))  # noqa: E731
    assert_maximum(fit, by_person, params, 3, cluster and np.arange(PEOPLE) % 60, 3e-3)
    want = np.tensordot(masses, at_points(MIXED, coefficients(params)), 1).ravel()
    found = pickle.loads(pickle.dumps(fit)).predict(MIXED.drop(columns="person"))
    assert_allclose(found, want, atol=1e-3)
    posterior = special.softmax(np.log(masses[:, None] * by_point(coefficients(params))), axis=0)
    own = {int(own["level"]): own["coefficient"] for own in fit.group_effects()["effects"][PEOPLE:]}
    assert_allclose(pd.Series(own).sort_index(), coefficients(params)[:, 1] @ posterior, atol=2e-3)


def test_four_tastes_are_simulated_to_a_tenth_of_an_error():
    fit = oddsfit.fit("chosen ~ a + b + c + (0 + a + b + c + d || person)", MIXED, **SETS)
    found = fit.to_dict()["integration"]
    assert found["method"] == "simulated"
    assert max(found["error"], np.hypot(found["bias"], found["spread"])) < 0.1
    points = stats.norm.ppf(stats.qmc.Sobol(4, seed=0).random(2**13))
    params = np.r_[values(fit), np.diag(factor(fit))]
    by_person = lambda own: np.log(by_point(np.r_[own[:3], 0] + points * own[3:]).mean(axis=0))  # noqa: E731
    scores = approx_fprime(params, by_person)
    inverse = np.linalg.inv(scores.T @ scores)
    assert_allclose(inverse @ scores.sum(axis=0) / np.diag(inverse) ** 0.5, 0, atol=0.1)
    assert fit.log_likelihood == pytest.approx(by_person(params).sum(), abs=0.4)


def test_few_draws_draw_a_warning():
    file, terms = HERE / "new-models/data/electricity.csv", "pf + cl + loc + wk"
    with pytest.warns(oddsfit.OddsfitWarning, match="With 16 draws a person"):
        oddsfit.fit(
            f"chosen ~ {terms} + (0 + {terms} || person)", file, simulation_draws=16, **SETS
        )


@pytest.mark.parametrize(
    ("frame", "more", "options"),
    [(NESTED, "", {"nests": "nest"}), (MIXED, " + (0 + a | person)", {"lognormal": "a"})],
    ids=["nested", "mixed"],
)
def test_elasticities_weights_and_validation(frame, more, options):
    formula, options = "chosen ~ a + b" + more, options | SETS
    fit = oddsfit.fit(formula, frame, **options)
    shares = lambda rows: fit.predict(rows).reshape(-1, 5).mean(axis=0)  # noqa: E731
    found = fit.shares(frame)
    assert_allclose(found["shares"], shares(frame))
    repriced = frame.assign(a=frame.a * np.where(frame.alt == 1, 1 + 1e-6, 1))
    want = (shares(repriced) / shares(frame) - 1) / 1e-6
    assert_allclose(found["elasticities"][1]["of_shares"], want, rtol=1e-4)

    counted = frame.assign(count=1 + frame["set"] % 2)
    doubled = pd.concat([frame, frame[counted["count"] == 2].assign(set=-frame["set"])])
    both = (
        oddsfit.fit(formula, counted, weights="count", **options),
        oddsfit.fit(formula, doubled, **options),
    )
    assert_allclose(*(values(own, "ci") for own in both), rtol=1e-4)
    counted = frame.assign(count=1 + frame.person % 2)
    twins = frame[counted["count"] == 2]
    doubled = pd.concat([frame, twins.assign(set=-twins["set"], person=-twins.person)])
    weighted = oddsfit.fit(formula, counted, sampling_weights="count", **options)
    assert_allclose(values(weighted), values(oddsfit.fit(formula, doubled, **options)), rtol=1e-4)
    validated = oddsfit.fit(formula, frame, validate="cv", cv_folds=3, **options)
    assert "Methods" in validated.report(frame).html


def test_a_new_alternative_draws_most_from_its_own_nest():
    fit = oddsfit.fit("chosen ~ a + b", NESTED, nests="nest", **SETS)
    before = np.array(fit.shares(NESTED)["shares"])
    after = fit.shares(pd.concat([NESTED, NESTED[NESTED.alt == 0].assign(alt=5)]))["shares"]
    kept = after[:5] / before
    assert kept[0] < kept[1] < min(kept[2:])
    with pytest.raises(oddsfit.OddsfitError, match="how alike these are is unknown"):
        fit.predict(pd.concat([NESTED, NESTED[NESTED.alt == 4].assign(alt=5)]))


def test_a_dissimilarity_can_be_given():
    fit = oddsfit.fit(
        "chosen ~ a + b", NESTED, nests="nest", dissimilarity={"bus": 0.3, "car": 0.01}, **SETS
    )
    by_set = lambda own: np.log(picked(NESTED, nested(NESTED, np.insert(own, 2, 0.3))))  # noqa: E731
    assert_maximum(fit, by_set, values(fit), 3)
    before = fit.shares(NESTED)["shares"]
    after = fit.shares(pd.concat([NESTED, NESTED[NESTED.alt == 4].assign(alt=5)]))["shares"]
    assert_allclose(after, [*before[:4], before[4] / 2, before[4] / 2], atol=2e-3)


def test_a_dissimilarity_above_one_is_explained():
    file = HERE / "new-models/data/heating.csv"
    options = ["--family", "conditional", "--strata", "set", "--nests", "nest"]
    text = shell("fit", file, "chosen ~ install + running", *options).stdout
    assert "`plain` is 3.97, outside (0, 1]" in " ".join(text.split())


@pytest.mark.parametrize(
    ("more", "change", "options", "said"),
    [
        ("", {"nest": "all"}, {"nests": "nest"}, "only a scale"),
        ("", {}, {"nests": "alt"}, "no two alternatives"),
        (
            "",
            {"nest": np.roll(MIXED.nest, 5) + (MIXED.index == 7).astype(str)},
            {"nests": "nest"},
            "one nest",
        ),
        ("", {"chosen": (MIXED.alt < 2) * 1}, {"nests": "nest"}, "two chosen rows"),
        ("+ (a | person)", {}, {}, "after a 0"),
        ("+ (0 + a | alt)", {}, {}, "must name who chooses"),
        ("+ (0 + a | person)", {}, {"cluster": "set"}, "a person's choices are one unit"),
        ("+ (0 + c | person)", {}, {"lognormal": "c"}, "needs a median"),
        ("+ (0 + a | person)", {}, {"nests": "nest"}, "does not go with"),
    ],
)
def test_what_is_refused(more, change, options, said):
    with pytest.raises(oddsfit.OddsfitError, match=said):
        oddsfit.fit(f"chosen ~ a + b {more}", MIXED.assign(**change), **options, **SETS)


def test_a_nested_logits_table_has_no_crude_column():
    frame = table(1, lambda frame, rng: nested(frame, [1, -1, 0.5, 0.7]))
    fit = oddsfit.fit("chosen ~ a + b", frame, nests="nest", **SETS)
    assert len(oddsfit.table(fit, frame)["variables"][0]["rows"][0]["cells"]) == 1
