"""Fits with random effects, against reference answers and likelihoods from first principles."""

import marginal
import numpy as np
import pandas as pd
import pytest
from marginal import grouped, row_logs
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from support import field, values

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:.*(Laplace|biased away)")
FRAME = grouped()
LINKS = ["logit", "probit", "cloglog"]


class Problem:
    """A fit of `x` with an offset and weights, and its parameters as the oracles take them."""

    def __init__(self, random, family="binary", link="logit", frame=FRAME, **options):
        self.frame, self.link = frame, link
        self.outcome = "y" if family == "binary" else "grade"
        formula = f"{self.outcome} ~ x + offset(shift) + {random}"
        self.fit = oddsfit.fit(formula, frame, family=family, link=link, weights="w", **options)
        self.result, self.estimates = self.fit.to_dict(), values(self.fit)
        self.random = {each["group"]: each for each in self.result["random"]}

    def root(self, group):
        own = self.random[group]
        return np.linalg.cholesky(np.outer(own["sd"], own["sd"]) * own["correlation"])

    def parts(self, params):
        """The rows' log-likelihood as a function, their fixed part, and the other parameters."""
        frame, (own, rest) = self.frame, np.split(params, [len(self.estimates)])
        eta, cuts = (
            (own[0] + own[1] * frame.x, []) if self.outcome == "y" else (own[0] * frame.x, own[1:])
        )

        def logs_at(eta):
            return (row_logs(eta, frame[self.outcome], cuts, self.link).T * frame.w.to_numpy()).T

        return logs_at, (eta + frame["shift"]).to_numpy(), rest

    def assert_maximizes(self, likelihood, rest):
        def function(params):
            return likelihood(*self.parts(params))

        at = np.concatenate([self.estimates, rest])
        gradient, hessian = marginal.curvature(function, at)
        covariance = np.linalg.inv(-hessian)
        assert self.result["log_likelihood"] == pytest.approx(function(at), abs=2e-4)
        assert gradient @ covariance @ gradient < 1e-5
        errors = np.sqrt(np.diag(covariance))[: len(self.estimates)]
        assert_allclose(values(self.fit, "std_error"), errors, rtol=2e-3)


def lower(entries):
    size = int((2 * len(entries)) ** 0.5)
    root = np.zeros((size, size))
    root[np.tril_indices(size)] = entries
    return root


Z = np.column_stack([np.ones(len(FRAME)), FRAME.x])


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("family", ["binary", "ordinal"])
def test_an_intercept_is_integrated(family, link):
    own = Problem("(1 | id)", family, link)
    own.assert_maximizes(
        lambda logs, eta, rest: marginal.on_a_grid(logs, eta, Z[:, :1], lower(rest), FRAME.id),
        own.root("id")[0],
    )


@pytest.mark.parametrize(("family", "bar"), [("binary", "|"), ("ordinal", "|"), ("binary", "||")])
def test_an_intercept_and_a_slope_are_integrated(family, bar):
    own, shape = Problem(f"(1 + x {bar} id)", family), lower if bar == "|" else np.diag
    entries = own.root("id")[np.tril_indices(2) if bar == "|" else np.diag_indices(2)]
    own.assert_maximizes(
        lambda logs, eta, rest: marginal.on_a_grid(logs, eta, Z, shape(rest), FRAME.id), entries
    )


def test_three_effects_are_integrated():
    frame = grouped(3, groups=12, size=8).assign(w=1, v=lambda own: own.rater % 2)
    own = Problem("(1 + x + v | id)", frame=frame)
    sd, z = own.random["id"]["sd"], np.column_stack([np.ones(96), frame.x, frame.v])
    sizes, axes = np.linalg.eigh(np.outer(sd, sd) * own.random["id"]["correlation"])
    logs, eta, _ = own.parts(own.estimates)
    want = marginal.on_a_grid(logs, eta, z, axes * np.sqrt(np.abs(sizes)), frame.id)
    assert own.result["log_likelihood"] == pytest.approx(want, abs=2e-4)


@pytest.mark.parametrize(
    ("family", "link"), [("binary", "logit"), ("binary", "probit"), ("ordinal", "logit")]
)
def test_nested_intercepts_are_integrated(family, link):
    own = Problem("(1 | site/id)", family, link)
    deviations = [own.random[group]["sd"][0] for group in ("site:id", "site")]
    own.assert_maximizes(
        lambda logs, eta, rest: marginal.nested(logs, eta, rest, [FRAME.id, FRAME.site], 2),
        deviations,
    )
    variances = np.square([*deviations, np.pi / 3**0.5 if link == "logit" else 1])
    assert own.random["site:id"]["icc"] == pytest.approx(variances[:2].sum() / variances.sum())
    assert own.random["site"]["icc"] == pytest.approx(variances[1] / variances.sum())


@pytest.mark.parametrize("seed", range(3))
def test_three_nested_levels_are_integrated(seed):
    frame = grouped(seed, groups=30, size=4).assign(w=1, region=lambda own: own.id // 6 % 5)
    frame["site"] = frame.id // 2
    own = Problem("(1 | region) + (1 | id) + (1 | site)", frame=frame)
    groups, (logs, eta, _) = ["id", "site", "region"], own.parts(own.estimates)
    deviations = [own.random[group]["sd"][0] for group in groups]
    want = marginal.nested(logs, eta, deviations, [frame[group] for group in groups])
    assert own.result["log_likelihood"] == pytest.approx(want, abs=2e-4)


def loadings(root, sd):
    people = np.eye(60)[FRAME.id][:, :, None] * Z[:, None, :]
    return np.column_stack([people.reshape(-1, 120), np.eye(8)[FRAME.rater]]) @ block_diag(
        *[root] * 60, sd * np.eye(8)
    )


@pytest.mark.parametrize(
    ("family", "link"),
    [*[("binary", link) for link in LINKS], ("ordinal", "logit"), ("ordinal", "probit")],
)
def test_crossed_groups_have_laplaces_approximation(family, link):
    own = Problem("(1 | rater) + (1 + x | id)", family, link)
    entries = [*own.root("id")[np.tril_indices(2)], *own.random["rater"]["sd"]]
    own.assert_maximizes(
        lambda logs, eta, rest: marginal.laplace(logs, eta, loadings(lower(rest[:3]), rest[3])),
        entries,
    )
    assert own.result["integration"] == {"method": "laplace"}
    assert "Laplace's approximation" in str(own.fit).splitlines()[0]


def test_group_effects_are_the_conditional_modes():
    own = Problem("(1 | rater) + (1 + x | id)")
    scales = block_diag(*[own.root("id")] * 60, own.random["rater"]["sd"][0] * np.eye(8))
    a, (_, eta, _) = loadings(own.root("id"), scales[-1, -1]), own.parts(own.estimates)
    w, y, u = FRAME.w.to_numpy(), FRAME.y.to_numpy(), np.zeros(128)
    for _ in range(40):
        p = expit(eta + a @ u)
        inverse = np.linalg.inv(np.eye(128) + a.T * (w * p * (1 - p)) @ a)
        step = inverse @ (a.T @ (w * (y - p)) - u)
        u += step / max(1, np.abs(a @ step).max())
    found = pd.DataFrame(own.fit.group_effects()["effects"]).astype({"level": int})
    found = found.sort_values(["group", "level"], kind="stable")
    assert_allclose(found.estimate, scales @ u, atol=1e-8)
    assert_allclose(found.std_error, np.diag(scales @ inverse @ scales.T) ** 0.5, atol=1e-8)
    assert_allclose(own.fit.predict(FRAME), p, atol=1e-8)


@pytest.mark.parametrize("points", [3, 30])
def test_a_given_number_of_points_is_gauss_hermites_rule(points):
    own, (nodes, weights) = (
        Problem("(1 | id)", quadrature=points),
        np.polynomial.hermite_e.hermegauss(points),
    )

    def likelihood(logs, eta, rest):
        sd, u = rest[0], np.zeros(60)
        for _ in range(40):
            p = expit(eta + sd * u[FRAME.id])
            precision = 1 + sd * sd * np.bincount(FRAME.id, FRAME.w * p * (1 - p))
            u += np.clip(
                (sd * np.bincount(FRAME.id, FRAME.w * (FRAME.y - p)) - u) / precision, -0.5, 0.5
            )
        at = u[:, None] + nodes / precision[:, None] ** 0.5
        totals = (
            marginal.by_group(logs(eta[:, None] + sd * at[FRAME.id]), FRAME.id)
            + (nodes**2 - at**2) / 2
        )
        return (logsumexp(totals, b=weights, axis=1) - np.log(2 * np.pi * precision) / 2).sum()

    own.assert_maximizes(likelihood, own.random["id"]["sd"])


def test_huge_counts_give_the_normal_models_answer():
    log_odds = np.random.default_rng(0).normal(-1, 0.5, 60)
    ill = np.round(1e8 * expit(log_odds))
    fit = oddsfit.fit("cbind(ill, well) ~ (1 | g)", {"ill": ill, "well": 1e8 - ill, "g": range(60)})
    assert_allclose(values(fit), log_odds.mean(), rtol=1e-5)
    assert_allclose(values(fit, "std_error"), log_odds.std() / 60**0.5, rtol=1e-3)
    assert_allclose(fit.to_dict()["random"][0]["sd"], log_odds.std(), rtol=1e-4)


@pytest.mark.parametrize("random", ["(1 + x | id)", "(1 | site/id)", "(1 | id) + (1 | rater)"])
def test_order_units_and_counts_do_not_matter(random):
    fit = oddsfit.fit(f"y ~ x + f + {random}", FRAME, weights="w")
    rows = FRAME.loc[FRAME.index.repeat(FRAME.w)].sample(frac=1, random_state=0)
    rows = rows.assign(x=2000 + rows.x / 1000, id="p" + rows.id.astype(str))
    other = oddsfit.fit(f"y ~ {random} + x + f", rows)
    assert other.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-5)
    assert_allclose(values(other, "z")[1:], values(fit, "z")[1:], rtol=1e-3)
    assert_allclose(other.predict(rows), fit.predict(FRAME.loc[rows.index]), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"quadrature": 1}])
def test_a_profile_ends_where_the_likelihood_has_fallen_enough(options):
    own = Problem("(1 | id)", ci="profile", conf_level=0.9, **options)
    at, dummies = np.append(own.estimates, own.random["id"]["sd"]), np.eye(60)[FRAME.id]

    def loss(others, index, value):
        logs, eta, (sd,) = own.parts(np.insert(others, index, value))
        if options:
            return -marginal.laplace(logs, eta, sd * dummies)
        return -marginal.on_a_grid(logs, eta, Z[:, :1], np.array([[sd]]), FRAME.id)

    for index, bounds in ((1, field(own.fit, "ci")["x"]), (2, own.random["id"]["sd_ci"][0])):
        for bound in bounds:
            best = minimize(
                loss,
                np.delete(at, index),
                (index, bound),
                "BFGS",
                "3-point",
                options={"gtol": 1e-2, "finite_diff_rel_step": 1e-3},
            )
            assert 2 * (best.fun + own.fit.log_likelihood) == pytest.approx(
                stats.chi2.ppf(0.9, 1), abs=2e-3
            )


def test_likelihood_ratios_of_variances_have_the_boundary_mixture():
    formulas = [
        "y ~ x + f",
        "y ~ x + f + (1 | id)",
        "y ~ x + f + (1 + x | id)",
        "y ~ x + (1 + x | id)",
    ]
    plain, intercepts, slopes, without_f = (oddsfit.fit(formula, FRAME) for formula in formulas)
    tested = oddsfit.fit(formulas[2], FRAME, lr_tests=True).to_dict()
    gains = 2 * np.diff([own.log_likelihood for own in (plain, intercepts, slopes)])
    (lone,), (slope,) = intercepts.to_dict()["variance_tests"], tested["variance_tests"]
    assert lone["p_value"] == pytest.approx(stats.chi2.sf(gains[0], 1) / 2)
    assert slope["p_value"] == pytest.approx(stats.chi2.sf(gains[1], [1, 2]).mean())
    assert slopes.compare(intercepts)["p_value"] == pytest.approx(slope["p_value"])
    assert plain.compare(intercepts)["p_value"] == pytest.approx(lone["p_value"])
    assert tested["lr_tests"][1]["p_value"] == pytest.approx(slopes.compare(without_f)["p_value"])
    with pytest.raises(oddsfit.OddsfitError, match="different ways"):
        oddsfit.fit(formulas[1], FRAME, quadrature=1).compare(slopes)


def test_a_term_between_few_large_groups_has_students_test():
    log_odds, arm = np.random.default_rng(0).normal(size=8), np.arange(8) % 2
    ill = np.round(1e6 * expit(log_odds))
    frame = pd.DataFrame({"ill": ill, "well": 1e6 - ill, "g": range(8), "arm": arm})
    want = stats.ttest_ind(log_odds[1::2], log_odds[::2])
    for ci in ("wald", "profile"):
        fit = oddsfit.fit("cbind(ill, well) ~ arm + (1 | g)", frame, ci=ci)
        assert field(fit, "df")["arm"] == 6
        assert field(fit, "p_value")["arm"] == pytest.approx(want.pvalue, rel=1e-3)
        assert_allclose(field(fit, "ci")["arm"], want.confidence_interval(), rtol=2e-3)


@pytest.mark.parametrize("random", ["(1 | g)", "(1 | g/h)", "(1 | g) + (1 | h)"])
def test_a_variance_of_zero_is_a_result(random, recwarn):
    frame = pd.DataFrame(
        {"y": np.arange(400) % 2, "g": np.arange(400) // 40, "h": np.arange(400) // 2 % 5}
    )
    frame["x"] = np.random.default_rng(0).normal(size=400) + frame.y
    fit, plain = oddsfit.fit(f"y ~ x + {random}", frame, ci="profile"), oddsfit.fit("y ~ x", frame)
    assert {(own["sd"][0], own["sd_ci"][0][0]) for own in fit.to_dict()["random"]} == {(0, 0)}
    assert_allclose(values(fit), values(plain), atol=1e-6)
    assert "is estimated as 0" in " ".join(fit.to_dict()["notes"])
    assert not recwarn


def test_a_correlation_of_one_is_a_result(recwarn):
    frame = pd.DataFrame({"g": np.arange(60) // 3, "x": np.arange(60) % 3})
    ill = np.round(50 * expit(np.linspace(-1, 1, 20)[frame.g] * (1 + frame.x / 2)))
    result = oddsfit.fit("cbind(ill, 50 - ill) ~ x + (x | g)", frame.assign(ill=ill)).to_dict()
    assert result["random"][0]["correlation"][1][0] == pytest.approx(1, abs=1e-12)
    assert "a correlation of +1" in " ".join(result["notes"])
    assert not recwarn


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | id)", {"quadrature": 1}, "groups of `id` are small"),
        ("y ~ x + (1 | arm)", {}, "only 2 groups"),
        ("y ~ x + (1 + arm | id)", {}, "nearly flat"),
    ],
)
def test_a_doubtful_fit_says_why(formula, options, words):
    with pytest.warns(oddsfit.OddsfitWarning, match=words):
        oddsfit.fit(formula, FRAME, **options)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | row)", {}, "one observation in each group"),
        ("arm ~ x + (1 | id)", {}, "variance is infinite"),
        ("I(x > id / 30 - 1) ~ x + (1 | id)", {}, "grows without bound"),
        ("y ~ I(y * arm) + (1 | id)", {}, r"I\(y \* arm\).*no estimate with random effects"),
        ("y ~ x + (1 | one)", {}, "only one group"),
        ("y ~ (1 | id) + (x | id)", {}, "twice"),
        ("y ~ (x + I(2 * x) | id)", {}, "combination of its others"),
        ("y ~ (1 | id) + (1 | rater)", {"quadrature": 5}, "for one grouping"),
        ("y ~ x", {"quadrature": 5}, "is for random effects"),
        ("grade ~ (1 | id)", {"family": "multinomial"}, "family='ordinal'"),
        ("y ~ x + (1 | id)", {"penalty": 0.1}, "a penalty"),
        ("y ~ x + (1 | id)", {"sampling_weights": "w"}, "sampling_weights"),
        ("y ~ x + (1 | id)", {"validate": "bootstrap"}, "bootstrap"),
    ],
)
def test_what_has_no_answer_is_refused(formula, options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.fit(formula, FRAME.assign(row=FRAME.index, one=1), **options)


def test_too_many_crossed_groups_are_refused_with_their_size():
    rng = np.random.default_rng(0)
    frame = {
        "y": rng.integers(2, size=70_000),
        "a": rng.integers(9000, size=70_000),
        "b": np.arange(70_000) % 7000,
    }
    with pytest.raises(oddsfit.OddsfitError, match="7000 random effects"):
        oddsfit.fit("y ~ (1 | a) + (1 | b)", frame)


@pytest.mark.parametrize(
    "make", [lambda f: oddsfit.scorecard(f, FRAME), lambda f: oddsfit.learn(FRAME, f)]
)
def test_other_models_do_not_ignore_a_random_effect(make):
    with pytest.raises(oddsfit.OddsfitError, match="random effect"):
        make("y ~ x + (1 | id)")


def test_contrasts_and_effects_of_few_groups_are_tested_as_their_terms_are():
    frame = FRAME.assign(side=FRAME.rater % 2)
    fit = oddsfit.fit("y ~ x + side + (1 | rater)", frame)
    for name in ("x", "side"):
        found = fit.contrasts(name)
        assert found["contrasts"][0]["ci"] == pytest.approx(field(fit, "ci")[name])
        assert found["joint"]["p_value"] == pytest.approx(field(fit, "p_value")[name])
    assert [own["marginal_effect"].get("df") for own in fit.effects(frame)["effects"]] == [None, 6]
