"""Multiple imputation: pooling against Rubin's rules, and imputing against the complete data."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import HERE, assert_same_result, field, shell, study, values

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:.*information on")
BOYS = pd.read_csv(HERE / "new-models" / "data" / "boys_imputed.csv")


def copies(count=4):
    """Copies that differ in a third of `a` and of `g`."""
    frame, rng = study(2, 300), np.random.default_rng(0)
    frame["y"] |= rng.random(60)[frame["set"]] < 0.25
    frame["chosen"], is_gap = frame.index % 5 == 0, frame.index % 3 == 0
    each = [
        frame.assign(
            copy=index,
            a=frame.a + is_gap * rng.normal(size=300),
            g=frame.g.mask(is_gap, rng.permutation(frame.g)),
        )
        for index in range(count)
    ]
    return pd.concat(each, ignore_index=True).astype({"y": int})


COPIES = copies()


def rubin(estimates, variances, complete_df):
    m, added = len(estimates), (1 + 1 / len(estimates)) * np.var(estimates, axis=0, ddof=1)
    total = np.mean(variances, axis=0) + added
    share, ratio = added / total, added / np.mean(variances, axis=0)
    observed = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - share)
    old = (m - 1) / share**2
    df = old * observed / (old + observed)
    return {
        "estimate": np.mean(estimates, axis=0),
        "std_error": total**0.5,
        "df": df,
        "fmi": (ratio + 2 / (df + 3)) / (1 + ratio),
    }


POOLED = {
    "binary": ("y ~ a * b + g", {"prevalence": 0.1, "subset": "w > 1"}),
    "multinomial": ("grade ~ a + g", {"family": "multinomial"}),
    "one-vs-rest": ("grade ~ a + g", {"family": "one-vs-rest"}),
    "ordinal": ("grade ~ a + g", {"family": "ordinal", "weights": "w"}),
    "conditional": ("chosen ~ a + g", {"family": "conditional", "strata": "set"}),
    "survey": ("y ~ a + g", {"sampling_weights": "b", "survey_strata": "w", "cluster": "set"}),
    "gee": ("y ~ a + g", {"cluster": "set", "correlation": "exchangeable"}),
    "random effects": ("y ~ a + g + (1 | set)", {}),
}


@pytest.mark.parametrize(("formula", "options"), POOLED.values(), ids=POOLED)
def test_pooling_follows_rubins_rules(formula, options):
    fit = pickle.loads(pickle.dumps(oddsfit.fit(formula, COPIES, imputation="copy", **options)))
    each = [oddsfit.fit(formula, rows, **options) for _, rows in COPIES.groupby("copy")]
    first, estimates = each[0].to_dict(), [values(own) for own in each]
    complete_df = first.get("design_df", first["n"] - first["n_parameters"])
    want = rubin(estimates, [values(own, "std_error") ** 2 for own in each], complete_df)
    for name, own in want.items():
        assert_allclose(values(fit, name), own, rtol=1e-5, err_msg=name)
    assert_allclose(
        values(fit, "p_value"),
        2 * stats.t.sf(abs(want["estimate"] / want["std_error"]), want["df"]),
        rtol=1e-4,
    )
    within = np.mean([own.vcov for own in each], axis=0)
    assert_allclose(
        fit.vcov, within + 1.25 * np.cov(np.transpose(estimates)), rtol=1e-5, atol=1e-10
    )
    name = next(name for name in field(fit, "df") if name.endswith("a"))
    assert fit.contrasts(name)["contrasts"][0]["df"] == pytest.approx(field(fit, "df")[name])
    if "random" in first:
        variance = np.mean([own.to_dict()["random"][0]["sd"][0] ** 2 for own in each])
        assert fit.to_dict()["random"][0]["sd"][0] ** 2 == pytest.approx(variance, rel=1e-5)
    assert "Rubin" in fit.report(COPIES).html


def test_a_joint_test_is_mices():
    # From mice's D1 of city ~ age + hgt + wgt + hc against city ~ age, with dfcom = 743.
    fit = oddsfit.fit("city ~ age + hgt + wgt + hc", BOYS, imputation="imputation")
    for sums in (["hgt", "wgt", "hc"], ["hgt", "wgt", "hgt - wgt", "hc"]):
        joint = fit.contrasts(*sums)["joint"]
        assert_allclose(
            [joint["statistic"], joint["df"], joint["df_denominator"]],
            [0.4954741906, 3, 576.3208284],
            rtol=1e-4,
        )


def test_every_copy_has_the_same_knots_and_levels():
    fit = oddsfit.fit("y ~ ns(a, 2)", COPIES, imputation="copy")
    knots = f"knots=c({COPIES.a.median()}), Boundary.knots=c({COPIES.a.min()}, {COPIES.a.max()})"
    each = [values(oddsfit.fit(f"y ~ ns(a, {knots})", rows)) for _, rows in COPIES.groupby("copy")]
    assert_allclose(values(fit), np.mean(each, axis=0), rtol=1e-6)
    odd = COPIES.assign(g=COPIES.g.mask(COPIES.index >= 1190, "new"))
    with pytest.raises(oddsfit.OddsfitError, match=r"imputation 4 .* `g.*` is aliased"):
        oddsfit.fit("y ~ g", odd, imputation="copy")


def test_the_original_among_the_copies_is_left_out():
    want = oddsfit.fit("y ~ a", COPIES[300:], imputation="copy")
    fit = oddsfit.fit("y ~ a", COPIES.assign(a=COPIES.a.mask(COPIES.index < 50)), imputation="copy")
    assert fit.to_dict()["terms"] == want.to_dict()["terms"]
    with pytest.raises(oddsfit.OddsfitError, match="299 in copy 0 and 300 in copy 1"):
        oddsfit.fit("y ~ a", COPIES[1:], imputation="copy")


def test_one_separated_copy_gives_firths_fit_to_all():
    rare = (COPIES.index % 300 < 30) & ((COPIES["copy"] != 2) | (COPIES.y == 1))
    frame = COPIES.assign(rare=rare)
    with pytest.warns(oddsfit.SeparationWarning):
        fit = oddsfit.fit("y ~ a + rare", frame, imputation="copy")
        each = [
            oddsfit.fit("y ~ a + rare", own, method="firth") for _, own in frame.groupby("copy")
        ]
    assert "1 of the 4 imputations" in fit.warnings[-1]
    assert_allclose(values(fit), np.mean([values(own) for own in each], axis=0), rtol=1e-6)
    with pytest.raises(oddsfit.OddsfitError, match="imputation 3 is separated"):
        oddsfit.fit("y ~ a + rare", frame, imputation="copy", method="mle")


def with_gaps(rows=6000):
    """A table, and the same with gaps that depend on the outcome and on `z`."""
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(2, rows))
    frame = pd.DataFrame(
        {
            "z": z,
            "x": 0.6 * z + noise,
            "flag": np.where(z + rng.logistic(size=rows) > 0, "on", "off"),
        }
    )
    frame["g"] = np.array(list("pqr"))[
        np.argmax(np.outer(z, [0, 1, -1]) + rng.gumbel(size=(rows, 3)), 1)
    ]
    ranks = np.digitize(z + rng.logistic(size=rows), [-1, 1])
    frame["rank"] = pd.Categorical.from_codes(ranks, ["low", "mid", "high"], ordered=True)
    score = 0.8 * frame.x + 0.5 * z + (frame.g == "q") - 0.7 * (frame.flag == "on") + 0.4 * ranks
    frame["y"] = (score + rng.logistic(size=rows) > 0.5).astype(int)
    chance = stats.logistic.cdf(-2.5 + 1.5 * frame.y * (1 + z))
    return frame, frame.assign(
        **{name: frame[name].mask(rng.random(rows) < chance) for name in ("x", "flag", "g", "rank")}
    )


FULL, GAPS = with_gaps()
FORMULA = "y ~ x + z + flag + g + rank"


def test_imputing_recovers_what_dropping_rows_loses():
    want, fit = oddsfit.fit(FORMULA, FULL), oddsfit.fit(FORMULA, GAPS, impute=20)
    with pytest.warns(oddsfit.OddsfitWarning, match="dropped") as caught:
        dropped = oddsfit.fit(FORMULA, GAPS, on_missing="drop")
    assert all(name in str(caught[-1].message) for name in ("impute=20", "on_missing='fill'"))
    # What imputation adds to an estimate's variance bounds its distance from the complete data's.
    added = np.sqrt(values(fit, "std_error") ** 2 - values(want, "std_error") ** 2)
    assert (
        np.max(abs(values(fit) - values(want)) / added)
        < 3
        < abs(fit.coef["z"] - dropped.coef["z"]) / added[2]
    )
    assert (fit.n, fit.to_dict()["n_dropped"]) == (6000, 0)

    imputed = {own["column"]: own for own in fit.to_dict()["pooling"]["imputed"]}
    assert [own["method"].split()[0] for own in imputed.values()] == [
        "predictive",
        "logistic",
        "multinomial",
        "ordinal",
    ]
    assert imputed["x"]["comparisons"][0]["imputed"] == pytest.approx(
        FULL.x[GAPS.x.isna()].mean(), abs=0.08
    )
    for name in ("flag", "g", "rank"):
        hidden = FULL[name][GAPS[name].isna()].value_counts(normalize=True)
        for own in imputed[name]["comparisons"]:
            assert own["imputed"] == pytest.approx(hidden[own["statistic"].split()[-1]], abs=0.05)
    effects = [own.effects(rows)["effects"][0] for own, rows in ((fit, GAPS), (want, FULL))]
    assert_allclose(effects[0]["risks"], effects[1]["risks"], atol=0.01)
    page = fit.report(GAPS).html
    assert "Imputed values" in page and "chained equations" in page and "Drift" not in page


def test_the_seed_decides_and_the_threads_and_the_front_do_not(tmp_path):
    rows = GAPS[:500].astype({"rank": object})
    rows.to_csv(tmp_path / "d.csv", index=False)
    want = oddsfit.fit(FORMULA, rows, impute=3, seed=4, threads=1).to_dict()
    got = shell("fit", tmp_path / "d.csv", FORMULA, "--impute=3", "--seed=4", "--json")
    assert_same_result(json.loads(got.stdout)["terms"], want["terms"])
    assert oddsfit.fit(FORMULA, rows, impute=3, seed=5).to_dict()["terms"] != want["terms"]


def test_auxiliary_columns_and_a_surveys_design_enter_the_models():
    frame = GAPS[:2000].assign(twin=FULL.x, share=np.exp(FULL.z / 3), stratum=FULL.index[:2000] % 4)
    design = {"sampling_weights": "share", "survey_strata": "stratum"}
    alone, helped = (
        oddsfit.fit("y ~ x", frame, impute=20, auxiliary=own, **design) for own in (None, "twin")
    )
    assert helped.to_dict()["pooling"]["predictors"] == ["y", "x", "twin", "share", "stratum"]
    assert field(helped, "fmi")["x"] < 0.01 < field(alone, "fmi")["x"]
    assert_allclose(values(helped), values(oddsfit.fit("y ~ twin", frame, **design)), atol=0.01)


def test_tied_predictions_still_vary_as_they_should():
    # With no other column every donor ties, and the truth is the complete rows' answer.
    frame = {"y": [0, 1] * 500, "x": np.where(np.arange(1000) < 500, np.nan, FULL.z[:1000])}
    fit, want = oddsfit.fit("y ~ x", frame, impute=200), oddsfit.fit("y ~ x", frame)
    assert field(fit, "std_error")["x"] == pytest.approx(field(want, "std_error")["x"], rel=0.1)


@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_separated_and_collinear_imputation_models_do_not_fail():
    frame = GAPS[:300].assign(
        twice=2 * GAPS.x, sign=np.where(FULL.z[:300] > 0, "up", "down"), one=1.0, same="s"
    )
    frame["name"] = [f"n{index % 90}" for index in range(300)]
    frame.loc[::4, ["sign", "one", "same", "name", "y"]] = np.nan
    others = ["twice", "one", "same", "name", "z"]
    fit = oddsfit.fit("y ~ x + sign + g", frame, impute=5, auxiliary=others)
    assert fit.n == 300 and np.all(values(fit, "std_error") < 2)
    with pytest.raises(oddsfit.OddsfitError, match="`one` has no value"):
        oddsfit.fit("y ~ x + one", frame.assign(one=np.nan), impute=5)


@pytest.mark.parametrize(
    "method", [{"validate": "cv"}, {"validate": "bootstrap", "resamples": 20}], ids=str
)
def test_validation_imputes_without_the_held_out_outcomes(method):
    # Imputing x from the outcome would predict every row as well as the half that have it.
    frame = FULL[:1000].assign(x=(FULL.z + 3 * FULL.y).mask(FULL.index % 2 == 0))
    measures = oddsfit.fit("y ~ x", frame, impute=5, **method).to_dict()["validation"]["measures"]
    auc = next(own for own in measures if own["name"] == "auc")
    known = frame.x.fillna(frame.x.median())
    honest = stats.mannwhitneyu(known[frame.y == 1], known[frame.y == 0])[0] / (
        frame.y.sum() * (1 - frame.y).sum()
    )
    assert [auc["training"], auc["validated"]] == pytest.approx([honest, honest], abs=0.04)


def test_a_notice_asks_for_more_imputations():
    with pytest.warns(oddsfit.OddsfitWarning, match=r"with 2 imputations.*About \d+ would"):
        oddsfit.fit(FORMULA, GAPS[:1000], impute=2)
