"""Statistics that the reference cases lack, against statsmodels or their definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import norm
from support import field, read, study, values

import oddsfit

FRAME = study(1, 400)
Z = norm.isf(0.025)
TRAVEL = {"family": "conditional", "strata": "individual", "alternative": "mode"}


def glm(formula, frame=FRAME, **options):
    return smf.glm(formula, frame, family=sm.families.Binomial(), **options).fit(tol=1e-13)


def test_prediction_intervals_and_residuals_match_statsmodels():
    fit, oracle = oddsfit.fit("y ~ a + b", FRAME), glm("y ~ a + b")
    bounds, found = fit.predict_interval(FRAME), fit.diagnostics(FRAME)
    assert_allclose(
        np.c_[bounds["lower"], bounds["upper"]], oracle.get_prediction(FRAME).conf_int()
    )
    assert_allclose(found["pearson_residual"], oracle.resid_pearson)
    assert_allclose(found["deviance_residual"], oracle.resid_deviance)
    covariance = oracle.cov_params()
    squared = covariance.a.b**2 / (covariance.a.a * covariance.b.b)
    assert found["variance_inflation"][0]["vif"] == pytest.approx(1 / (1 - squared))
    assert fit.to_dict()["pseudo_r2"]["cox_snell"] == pytest.approx(oracle.pseudo_rsquared("cs"))


def test_contrasts_and_nested_comparisons_match_statsmodels():
    large, oracle = oddsfit.fit("y ~ a + g", FRAME), glm("y ~ a + g")
    result = large.contrasts("g[q] - g[r]", "10*a")
    rows = np.array([[0, 1, -1, 0], [0, 0, 0, 10]])
    assert_allclose([c["std_error"] for c in result["contrasts"]], oracle.t_test(rows).sd)
    assert result["joint"]["statistic"] == pytest.approx(
        oracle.wald_test(rows, scalar=True).statistic
    )
    test = large.compare(oddsfit.fit("y ~ a", FRAME))
    assert (test["statistic"], test["df"]) == pytest.approx(
        (2 * (oracle.llf - glm("y ~ a").llf), 2)
    )
    with pytest.raises(oddsfit.OddsfitError, match="different rows"):
        large.compare(oddsfit.fit("y ~ a", FRAME[1:]))
    with pytest.raises(oddsfit.OddsfitError, match="neither contains"):
        large.compare(oddsfit.fit("y ~ b", FRAME))


def test_a_two_by_two_table_gives_the_textbook_risk_ratio_and_difference():
    table = {"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "n": [30, 10, 15, 45]}
    (effect,) = oddsfit.fit("y ~ x", table, weights="n").effects(table)["effects"]
    log_error = np.sqrt(1 / 30 - 1 / 40 + 1 / 15 - 1 / 60)
    assert_allclose(effect["risk_ratio"]["ci"], 3 * np.exp([-Z * log_error, Z * log_error]))
    difference = effect["risk_difference"]
    assert_allclose(
        [difference["estimate"], difference["std_error"] ** 2], [0.5, 0.1875 / 40 + 0.1875 / 60]
    )


def test_multinomial_effects_and_robust_errors_match_statsmodels():
    fit = oddsfit.fit("grade ~ a + b", FRAME, family="multinomial", covariance="hc0")
    oracle = smf.mnlogit("grade ~ a + b", FRAME).fit(disp=0, cov_type="HC0")
    assert_allclose(values(fit, "std_error"), oracle.bse.to_numpy().T.ravel(), rtol=1e-7)
    effects, margins = (
        [e["marginal_effect"] for e in fit.effects(FRAME)["effects"]],
        oracle.get_margeff(),
    )
    assert_allclose([e["estimate"] for e in effects], margins.margeff.ravel(), rtol=1e-7)
    assert_allclose([e["std_error"] for e in effects], margins.margeff_se.ravel(), rtol=1e-6)


def test_odds_ratios_come_per_the_chosen_unit():
    fit, slopes = oddsfit.fit("y ~ a + b", FRAME, per={"a": 10, "b": "sd"}), glm("y ~ a + b").params
    assert_allclose(
        values(fit, "odds_ratio")[1:], np.exp([10 * slopes.a, FRAME.b.std() * slopes.b])
    )


def test_prevalence_shifts_every_prediction_by_the_sampling_odds():
    shift = logit(0.02) - logit(FRAME.y.mean())
    corrected = oddsfit.fit("y ~ a", FRAME, prevalence=0.02).predict(FRAME)
    assert_allclose(corrected, expit(logit(glm("y ~ a").predict()) + shift))


def test_an_unreliable_wald_test_gives_way_to_the_likelihood_ratio():
    frame = pd.DataFrame({"x": np.arange(100), "y": [0] * 49 + [1, 0] + [1] * 49})
    result = oddsfit.fit("y ~ x", frame).to_dict()
    assert field(result, "lr_statistic")["x"] == pytest.approx(
        result["null_deviance"] - result["deviance"]
    )
    assert field(result, "p_value")["x"] < 1e-20
    assert "Hauck" in result["warnings"][0]


def test_separation_is_diagnosed_in_the_users_words_and_firth_takes_over():
    frame = read("endometrial")
    with pytest.warns(oddsfit.SeparationWarning, match="all 13 rows with NV = 1 have HG = 1"):
        fit = oddsfit.fit("HG ~ NV + PI + EH", frame)
    result = fit.to_dict()
    assert (result["method"], result["correction"]) == ("firth", "flic")
    assert result["separated_rows"] == list(frame.index[frame.NV == 1] + 1)
    assert fit.predict(frame).sum() == pytest.approx(frame.HG.sum())
    with pytest.warns(
        oddsfit.SeparationWarning, match="`paid` alone predicts every row: is it a copy"
    ):
        oddsfit.fit("HG ~ PI + paid", frame.assign(paid=1 - frame.HG))


@pytest.mark.parametrize(
    "options", [{"family": "ordinal"}, {"family": "conditional", "strata": "set"}]
)
def test_a_family_without_firth_gives_the_fit_of_the_rows_that_are_left(options):
    outcome = "grade" if options["family"] == "ordinal" else "y"
    marked = (FRAME[outcome] == FRAME[outcome].max()) & (FRAME.index % 7 == 0)
    with pytest.warns(oddsfit.SeparationWarning):
        limit = oddsfit.fit(
            f"{outcome} ~ a + mark", FRAME.assign(mark=marked * 1), ci="profile", **options
        )
    rest = oddsfit.fit(f"{outcome} ~ a", FRAME[~marked], ci="profile", **options)
    assert (field(limit, "status")["mark"], field(limit, "estimate")["mark"]) == ("+inf", None)
    for name in ("estimate", "std_error", "ci"):
        assert_allclose(field(limit, name)["a"], field(rest, name)["a"], rtol=1e-7)


def test_exact_inference_past_its_limit_suggests_firth():
    frame = study(0, 2000).round(2)
    with pytest.raises(oddsfit.OddsfitError, match="method='firth'"):
        oddsfit.fit("y ~ w + a + b", frame, method="exact", term="w")


def test_brants_test_follows_its_definition():
    X = sm.add_constant(FRAME[["a"]]).to_numpy()
    fits = [glm("above ~ a", FRAME.assign(above=(FRAME.grade > k) * 1)) for k in range(3)]
    p, V = [f.predict() for f in fits], [f.cov_params().to_numpy() for f in fits]
    joint = [
        [(V[j] @ (X.T * (p[max(j, k)] - p[j] * p[k])) @ X @ V[k])[1, 1] for k in range(3)]
        for j in range(3)
    ]
    D = np.array([[1, -1, 0], [1, 0, -1]])
    gaps = D @ [f.params.a for f in fits]
    test = oddsfit.fit("grade ~ a", FRAME, family="ordinal", proportional_odds_test=True).to_dict()[
        "proportional_odds_test"
    ][0]
    assert (test["statistic"], test["df"]) == pytest.approx(
        (gaps @ np.linalg.solve(D @ joint @ D.T, gaps), 2)
    )


def test_choice_shares_elasticities_and_ratios_follow_their_definitions():
    frame = read("travel_mode")
    fit = oddsfit.fit("choice ~ mode + gcost + wait + income_air", frame, **TRAVEL)
    found, p, air = fit.shares(frame), fit.predict(frame), frame["mode"] == "air"
    assert_allclose(
        found["shares"],
        frame[frame.choice == "yes"]["mode"].value_counts(normalize=True).sort_index(),
    )
    own = field(fit, "estimate")["gcost"] * (frame.gcost * p * (1 - p))[air].sum() / p[air].sum()
    assert found["elasticities"][0]["of_shares"][0] == pytest.approx(own)
    for bound in fit.ratio("wait", "gcost")["ci"]:
        assert abs(fit.contrasts(f"wait - {bound}*gcost")["contrasts"][0]["z"]) == pytest.approx(Z)


def test_independence_of_irrelevant_alternatives_is_the_hausman_statistic():
    frame, formula = read("travel_mode"), "choice ~ wait"
    whole = oddsfit.fit(formula, frame, iia_test="air", **TRAVEL)
    part = oddsfit.fit(formula, frame[frame["mode"] != "air"], **TRAVEL)
    want = (values(part) - values(whole)) ** 2 / (
        values(part, "std_error") ** 2 - values(whole, "std_error") ** 2
    )
    assert whole.to_dict()["iia_test"]["statistic"] == pytest.approx(want[0])


@pytest.mark.parametrize(
    ("formula", "options", "named"),
    [
        (
            "grade ~ a",
            {"family": "ordinal", "levels": [0, 1, 2, 3, 4]},
            "`4` is listed but has no rows",
        ),
        ("rare ~ a", {"family": "multinomial", "method": "mle"}, "`9` has only one row"),
        (
            "y ~ a + site",
            {"family": "conditional", "strata": "set"},
            "`site`. Each is constant within every stratum",
        ),
    ],
)
def test_degenerate_classes_and_terms_are_named(formula, options, named):
    frame = FRAME.assign(rare=np.where(FRAME.index == 0, 9, FRAME.y), site=FRAME["set"] * 0.1)
    assert named in " ".join(oddsfit.fit(formula, frame, **options).to_dict()["warnings"])


@pytest.mark.parametrize("penalty", [None, 0.05])
def test_several_labels_are_fitted_as_if_apart(penalty):
    frame = FRAME.assign(high=FRAME.grade > 1)
    together = oddsfit.fit("cbind(y, high) ~ a + g", frame, family="multilabel", penalty=penalty)
    apart = [
        oddsfit.fit(f"{label} ~ a + g", frame, penalty=penalty).predict(frame)
        for label in ("y", "high")
    ]
    assert_allclose(together.predict(frame), np.column_stack(apart), rtol=1e-8)


def test_hc3_names_a_row_that_has_a_coefficient_to_itself():
    table = {"s": [3, 5, 2, 4], "f": [4, 2, 6, 1], "own": [0, 0, 1, 0]}
    with pytest.raises(oddsfit.OddsfitError, match=r"row 3 .*leverage is 1"):
        oddsfit.fit("cbind(s, f) ~ own", table, covariance="hc3")


@pytest.mark.parametrize("seed", range(25))
def test_firths_fit_of_a_tiny_sample_is_the_highest_mode(seed):
    rng = np.random.default_rng(seed)
    x, offset = rng.standard_t(2, size=10), 3 * rng.normal(size=10)
    y, X = np.arange(10) % 2, np.c_[np.ones(10), x]

    def objective(betas):
        scores = betas @ X.T + offset
        information = np.einsum("ki,ia,ib->kab", expit(scores) * expit(-scores), X, X)
        return -np.logaddexp(0, (1 - 2 * y) * scores).sum(1) + np.linalg.slogdet(information)[1] / 2

    fit = oddsfit.fit("y ~ x + offset(o)", {"y": y, "x": x, "o": offset}, method="firth", ci="wald")
    grid = np.mgrid[-10:10:0.1, -10:10:0.1].reshape(2, -1).T
    assert objective(values(fit)[None])[0] >= objective(grid).max()


def firth_loss(beta, X, y, weights=1.0):
    scores = X @ beta
    roots = np.sqrt(weights * expit(scores) * expit(-scores))
    volume = np.log(np.abs(np.diag(np.linalg.qr(X * roots[:, None], mode="r"))) + 1e-300).sum()
    return (weights * np.logaddexp(0, (1 - 2 * y) * scores)).sum() - volume


@pytest.mark.parametrize("rows", [200, 2000, 20_000])
def test_one_far_out_value_does_not_hold_firths_slope_at_zero(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    y = (rng.random(rows) < expit(-1 - 1.5 * x)).astype(int)
    x[0], y[0] = 99_999, 0
    given = (np.c_[np.ones(rows), x], y)
    want = minimize(firth_loss, [-1, -1.5], given, "Nelder-Mead", options={"xatol": 1e-8}).x
    fit = oddsfit.fit("y ~ x", {"y": y, "x": x}, method="firth", ci="wald")
    assert_allclose(values(fit), want, rtol=1e-5)


def test_one_far_out_value_does_not_hold_a_cauchy_slope_at_zero():
    frame = study(0, 3000)
    frame.loc[0, ["a", "y"]] = 1e7, 1
    fit = oddsfit.fit("y ~ a", frame, method="cauchy")
    assert_allclose(values(fit), smf.logit("y ~ a", frame[1:]).fit(disp=0).params, atol=0.02)


def test_a_search_from_far_starts_keeps_firths_bound_on_the_profile():
    x = [1.203, 5.977, 1.102, 3.282, 0.178, 8.26, 0.472, 0.54]
    x += [0.316, 0.116, 1.013, 8.913, 2.37, 1.688, 1.312]
    w = np.array([7, 1, 62, 1, 1, 1, 4, 28, 4, 18, 31, 4, 1, 2, 1])
    y, rare = np.eye(15)[4:6]
    fit = oddsfit.fit("y ~ r + x", {"y": y, "r": rare, "x": x, "w": w}, weights="w", method="firth")
    X = np.c_[np.ones(15), rare, x]
    for bound in field(fit, "ci")["(Intercept)"]:

        def held(slopes, bound=bound):
            return firth_loss(np.r_[bound, slopes], X, y, w)

        # In each start, the lone row with r = 1 has a score of zero.
        least = min(minimize(held, [-bound - 8.26 * b, b]).fun for b in (-12, -6, -2, 0.5))
        assert 2 * (least - firth_loss(values(fit), X, y, w)) == pytest.approx(Z**2, abs=1e-5)


def test_an_automatic_switch_in_a_large_table_profiles_only_the_infinite_term():
    frame = study(0, 40_000).assign(site=lambda f: pd.Categorical(f.index % 150))
    frame.loc[frame.site == 7, "y"] = 0
    with pytest.warns(oddsfit.SeparationWarning):
        result = oddsfit.fit("y ~ a + site", frame).to_dict()
    assert [name for name, ratio in field(result, "lr_statistic").items() if ratio] == ["site[7]"]
    assert "1 of the infinite terms have profile" in result["warnings"][1]


def test_a_nearly_separated_samples_bounds_are_on_its_profile():
    rows = """
        0 1.824 1.715 0; 1 -0.212 0.181 1; 1 -0.198 21.207 0; 0 -0.537 -0.149 0; 0 -0.363 -0.492
        1; 0 -1.171 -0.272 1; 1 1.798 -0.816 1; 1 -1.756 1.232 1; 1 0.146 -0.763 1; 0 0.833
        -1.178 0; 0 -0.201 0.589 0; 0 1.232 2.157 0; 0 -3.088 -0.52 0; 0 -0.405 1.462 0; 0 -0.61
        0.158 1; 0 -0.432 -0.348 0; 0 -0.04 -0.171 0; 0 -0.093 -7.197 0; 0 -0.156 -3.258 0; 0
        1.273 1.659 0; 0 -0.999 -0.466 0; 0 -0.905 -0.563 0; 0 0.693 1.252 0; 0 -0.236 -0.122 0;
        0 -0.363 -0.211 0
    """
    table = pd.DataFrame([row.split() for row in rows.split(";")], columns=[*"yabc"], dtype=float)
    X, y = table.assign(y=1).to_numpy(), table.y.to_numpy()
    fit = oddsfit.fit("y ~ .", table, ci="profile")
    for term, bounds in enumerate(field(fit, "ci").values()):
        for bound in bounds:
            others, signs = np.delete(X, term, axis=1), 1 - 2 * y

            def loss(beta, others=others, signs=signs, held=bound * X[:, term]):
                misses = signs * (others @ beta + held)
                return np.logaddexp(0, misses).sum(), others.T @ (signs * expit(misses))

            start = np.delete(values(fit), term)
            least = minimize(loss, start, jac=True, options={"gtol": 1e-10}).fun
            assert 2 * least - fit.to_dict()["deviance"] == pytest.approx(Z**2, abs=1e-6)


def test_firths_test_survives_a_first_guess_without_information():
    rows = """
        0 0.31 0 0.346 6; 1 0.066 0 0.068 745; 0 1.655 0 0.087 1; 0 2.348 1 0.317 1;
        0 4.303 0 1.238 1; 0 25.328 1 7.009 1; 0 2.331 0 0.078 1; 0 12.628 1 0.032 720;
        0 3.176 0 0.348 1; 0 0.102 0 0.002 1022; 0 7.045 0 10.101 1; 0 5.89 1 0.505 1;
        0 0.077 0 1.075 1; 0 3.364 0 1.232 49; 0 2.999 0 0.218 77
    """
    table = pd.DataFrame([row.split() for row in rows.split(";")], columns=[*"yabcw"], dtype=float)
    fit = oddsfit.fit("y ~ a + b + c", table, weights="w", method="firth")
    given = table.assign(y=1)[[*"yabc"]].to_numpy(), table.y.to_numpy(), table.w.to_numpy()
    for term, name in enumerate("abc", 1):

        def held(beta, term=term):
            return firth_loss(np.insert(beta, term, 0), *given)

        # The objective has several optima, and none that SciPy finds may be better.
        rise = minimize(held, np.zeros(3)).fun - firth_loss(values(fit), *given)
        assert 0 < field(fit, "lr_statistic")[name] <= 2 * rise + 1e-5
