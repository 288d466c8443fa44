"""Survey designs, subsets, two-way clusters and dispersion, against sums of scores and refits."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from support import HERE, assert_same_result, field, shell, study, values

import oddsfit

NHANES = HERE / "new-models" / "data" / "nhanes.csv"
DESIGN = {"sampling_weights": "share", "survey_strata": "stratum", "cluster": "unit"}


def survey():
    """Eight strata, whose units reuse the same labels. The last has only one."""
    frame, rng = study(5, 600), np.random.default_rng(1)
    frame["stratum"], frame["unit"] = frame.index % 8, frame.index // 8 % 5
    frame.loc[frame.stratum == 7, "unit"] = 0
    return frame.assign(share=rng.lognormal(size=600), size=20 + 10 * frame.stratum)


FRAME = survey()
WHOLE = FRAME[FRAME.stratum < 7]


def scores(fit, frame, used=True):
    """Each row's weighted score for `y ~ a + b`, and the inverse information."""
    x = np.column_stack([np.ones(len(frame)), frame.a, frame.b.fillna(0)])
    p, weights = expit(x @ values(fit)), frame.share * (used & frame.b.notna())
    own = pd.DataFrame(x, frame.index).mul(weights * (frame.y - p), axis=0)
    assert_allclose(own.sum(), 0, atol=1e-7)
    return own, np.linalg.inv(x.T * (weights * p * (1 - p)).to_numpy() @ x)


def linearized(fit, frame, used=True, units="unit", finite=False, single=None):
    own, bread = scores(fit, frame, used)
    meat = np.zeros((3, 3))
    for _, rows in frame.groupby("stratum"):
        sums = own.loc[rows.index].groupby(rows[units] if units else rows.index).sum().to_numpy()
        n, left = len(sums), 1 - finite * len(sums) / rows["size"].iloc[0]
        meat += left * (n * np.cov(sums.T) if n > 1 else (single == "centered") * sums.T @ sums)
    return bread @ meat @ bread * (8 / 7 if single == "scaled" else 1)


@pytest.mark.parametrize("units", ["unit", None])
@pytest.mark.parametrize("finite", [False, True])
def test_rows_outside_a_domain_or_with_gaps_keep_their_units(units, finite):
    frame = WHOLE.assign(b=WHOLE.b.mask(WHOLE.unit == 4), size=WHOLE["size"] * 10)
    options = DESIGN | {"cluster": units, "fpc": "size" if finite else None}
    fit = oddsfit.fit("y ~ a + b", frame, subset="g != 'p' & stratum > 0", **options)
    used = (frame.g != "p") & (frame.stratum > 0) & frame.b.notna()
    assert_allclose(fit.vcov, linearized(fit, frame, used, units, finite), rtol=1e-7)
    assert fit.to_dict()["design_df"] == (24 if units else used.sum()) - 6


def test_a_sampling_fraction_is_a_population_size():
    sizes, shares = (
        oddsfit.fit("y ~ a + b", rows, fpc="size", **DESIGN)
        for rows in (WHOLE, WHOLE.assign(size=5 / WHOLE["size"]))
    )
    assert_same_result(shares.to_dict(), sizes.to_dict())


@pytest.mark.parametrize("single", ["certainty", "centered", "scaled"])
def test_a_stratum_with_one_unit(single):
    with pytest.raises(oddsfit.OddsfitError, match=r"only one where `stratum = 7`.*single_unit"):
        oddsfit.fit("y ~ a + b", FRAME, **DESIGN)
    fit = oddsfit.fit("y ~ a + b", FRAME, single_unit=single, **DESIGN)
    assert_allclose(fit.vcov, linearized(fit, FRAME, single=single), rtol=1e-7)


def test_a_terms_test_is_the_adjusted_f():
    design = {"sampling_weights": "WTMEC2YR", "cluster": "SDMVPSU", "survey_strata": "SDMVSTRA"}
    fit = oddsfit.fit("HI_CHOL ~ C(race) + agecat + RIAGENDR", NHANES, **design)
    estimates, covariance = values(fit)[1:4], np.asarray(fit.vcov)[1:4, 1:4]
    statistic = estimates @ np.linalg.solve(covariance, estimates) * 14 / (3 * 16)
    race, age = fit.to_dict()["wald_tests"]
    assert (race["name"], race["df"], race["df_denominator"], age["name"]) == (
        "race",
        3,
        14,
        "agecat",
    )
    assert race["p_value"] == pytest.approx(stats.f.sf(statistic, 3, 14), rel=1e-8)
    assert "31 sampling units in 15 strata" in fit.report().html


def jackknifed(frame):
    """Weights that leave out each unit of each stratum in turn."""
    factors = {
        f"rep{h}{i}": np.where(frame.stratum == h, 1.25 * (frame.unit != i), 1)
        for h in range(7)
        for i in range(5)
    }
    return frame.assign(**{name: frame.share * own for name, own in factors.items()})


REPLICATES = {"sampling_weights": "share", "replicate_weights": "rep*", "replicate_scale": 0.8}


def by_refits(formula, frame, **options):
    def estimates(column):
        return values(
            oddsfit.fit(
                formula,
                frame.assign(own=frame[column] / frame.share.mean()),
                weights="own",
                **options,
            )
        )

    deviations = np.array([estimates(name) for name in frame.filter(regex=r"^rep\d")]) - estimates(
        "share"
    )
    return 0.8 * deviations.T @ deviations


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {"link": "probit"}),
        ("grade", {"family": "ordinal"}),
        ("grade", {"family": "multinomial"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*whole numbers")
def test_replicates_are_refits_and_agree_with_linearization(outcome, options):
    frame, formula = jackknifed(WHOLE), f"{outcome} ~ a + b"
    fit = oddsfit.fit(formula, frame, **REPLICATES, **options)
    assert_allclose(fit.vcov, by_refits(formula, frame, **options), rtol=1e-5, atol=1e-10)
    other = oddsfit.fit(formula, frame, **DESIGN, **options)
    assert_allclose(values(fit, "std_error"), values(other, "std_error"), rtol=0.15)
    assert fit.to_dict()["design_df"] == 34


def test_a_pattern_skips_the_main_weight_and_the_models_columns(tmp_path):
    frame = jackknifed(WHOLE).filter(regex="^(y|a|share|rep)")
    want = oddsfit.fit("y ~ .", frame, **REPLICATES)
    frame.rename(columns={"share": "rep", "a": "reported"}).to_csv(tmp_path / "d.csv", index=False)
    flags = [
        "--sampling-weights=rep",
        "--replicate-weights=REP*",
        "--replicate-scale=0.8",
        "--json",
    ]
    got = json.loads(shell("fit", tmp_path / "d.csv", "y ~ reported", *flags).stdout)
    assert_allclose(values(got, "std_error"), values(want, "std_error"), rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*whole numbers")
def test_one_separated_replicate_gives_firths_fit_to_all():
    frame = jackknifed(WHOLE)
    rare = [
        *frame.query("y == 0 and stratum == 0 and unit == 0").index[:1],
        *frame.query("y == 1").index[-9:],
    ]
    frame["rare"] = frame.index.isin(rare)
    with pytest.warns(oddsfit.SeparationWarning, match="replicate `rep00`"):
        fit = oddsfit.fit("y ~ a + rare", frame, **REPLICATES)
    with pytest.warns(oddsfit.SeparationWarning):
        assert_allclose(
            fit.vcov, by_refits("y ~ a + rare", frame, method="firth", ci="wald"), rtol=1e-5
        )
    with pytest.raises(oddsfit.OddsfitError, match=r"`rep00` are separated.*firth"):
        oddsfit.fit("y ~ a + rare", frame, method="mle", **REPLICATES)
    with pytest.raises(oddsfit.OddsfitError, match="`rep12` do not determine"):
        oddsfit.fit("y ~ a + I(stratum == 1 & unit == 2)", frame, **REPLICATES)


def test_a_separated_survey_is_diagnosed():
    with pytest.warns(oddsfit.SeparationWarning, match="Firth"):
        fit = oddsfit.fit("y ~ a + I(y == 1 & b > 2)", WHOLE, **DESIGN)
    assert np.all(values(fit, "std_error") < 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (DESIGN | {"fpc": "a"}, "`a` is both .* in stratum = 0"),
        (DESIGN | {"fpc": "two"}, "`two` is 2 in stratum = 0, which has 5"),
        (DESIGN | {"subset": "unit == 1"}, "no stratum has two"),
        (DESIGN | {"weights": "w", "sampling_weights": None}, "frequencies"),
        (REPLICATES | {"replicate_scale": None}, "need `replicate_scale="),
        (REPLICATES | {"replicate_weights": "jk*"}, "matches no column"),
        (REPLICATES | {"replicate_weights": ["rep00", "a"]}, r"row \d+.*cannot be negative"),
        (REPLICATES | {"replicate_weights": ["rep00", "gappy"]}, r"row 3 .*write 0"),
        (REPLICATES | {"replicate_weights": "times?"}, "are multipliers"),
        ({"subset": "day > 2024-01-09"}, "put a date in quotes"),
        ({"subset": "a > 99"}, "no row meets"),
        ({"subset": "g = 'p'"}, "subset"),
        ({"subset": "b"}, "must be true or false"),
        ({"subset": "age > 3"}, "no column `age`"),
        ({"covariance": "dispersion"}, "grouped counts"),
    ],
)
def test_a_slip_is_named(options, words):
    frame = jackknifed(WHOLE).assign(two=2, gappy=WHOLE.share.mask(WHOLE.index == 2))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index, "D")
    frame["times1"], frame["times2"] = 0.5 + frame.unit % 2, 1.5 - frame.unit % 2
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.fit("y ~ a", frame, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"subset": "g %in% c('p', 'Q')"}, 'no row has `g == "Q"`'),
        ({"cluster": ["set", "stratum"]}, "name only the first"),
    ],
)
def test_a_likely_slip_is_warned_of(options, words):
    with pytest.warns(oddsfit.OddsfitWarning, match=words):
        oddsfit.fit("y ~ a", FRAME, **options)


@pytest.mark.parametrize(
    "options", [{}, {"cluster": "set"}, {"validate": "cv"}, {"on_missing": "fill"}], ids=str
)
@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_elsewhere_a_subset_is_a_filter_for_all_that_follows(options):
    frame = FRAME.assign(
        b=FRAME.b.mask(FRAME.index % 9 == 0), g=FRAME.g.mask(FRAME.index % 50 == 0)
    )
    rows, formula = frame.query("a > 0 and g in ['p', 'q']"), "y ~ log(a) + ns(b, 2) + g"
    fit = oddsfit.fit(formula, frame, subset="a > 0 & g != 'r'", **options)
    want, got = oddsfit.fit(formula, rows, **options), fit.to_dict()
    assert [*got.pop("subset").values()][:3] == ["a > 0 & g != 'r'", len(rows), 600 - len(rows)]
    place = got["warning_codes"].index("subset")
    del got["warning_codes"][place]
    assert "lack a value" in got["warnings"].pop(place)
    assert_same_result(got, want.to_dict())
    assert fit.stability(frame)["score"]["psi"] < 1e-12
    fit = pickle.loads(pickle.dumps(fit))
    assert_same_result(fit.effects(frame), want.effects(rows))
    assert_same_result(fit.evaluate(frame), want.evaluate(rows))


def test_a_later_table_is_measured_whole():
    fit = oddsfit.fit("y ~ a", FRAME, subset="stratum < 4")
    with pytest.warns(oddsfit.OddsfitWarning, match="300 of these rows do not meet"):
        assert fit.evaluate(FRAME[FRAME.stratum > 2])["n"] == 375


def test_two_way_clusters_add_and_subtract():
    frame = FRAME.assign(share=1.0, year=FRAME.index % 35, firm=FRAME.index // 15)
    fit = oddsfit.fit("y ~ a + b", frame, cluster="firm", second_cluster="year")
    own, bread = scores(fit, frame)

    def meat(*names):
        sums = own.groupby([frame[name] for name in names]).sum().to_numpy()
        return sums.T @ sums * len(sums) / (len(sums) - 1)

    assert_allclose(
        fit.vcov, bread @ (meat("firm") + meat("year") - meat("firm", "year")) @ bread, rtol=1e-7
    )
    assert field(fit, "df")["a"] == 34


def test_the_dispersion_scales_the_errors_as_the_quasi_binomial_does():
    herds = pd.read_csv(HERE / "new-models" / "data" / "cbpp.csv")
    fit = oddsfit.fit("cbind(incidence, healthy) ~ C(period)", herds, covariance="dispersion")
    want = smf.glm("incidence + healthy ~ C(period)", herds, family=sm.families.Binomial()).fit(
        tol=1e-12
    )
    errors = want.bse * np.sqrt(want.pearson_chi2 / 52)
    assert_allclose(values(fit, "std_error"), errors, rtol=1e-6)
    assert_allclose(
        values(fit, "p_value"), 2 * stats.t.sf(abs(want.params / errors), 52), rtol=1e-5
    )


def test_absorbed_factors_have_the_dispersion_of_their_dummies():
    frame = FRAME.assign(ill=3 * FRAME.y + 1, well=7 - 4 * FRAME.y + 3 * FRAME.w)
    fit = oddsfit.fit("cbind(ill, well) ~ a", frame, absorb="stratum", covariance="dispersion")
    want = oddsfit.fit("cbind(ill, well) ~ a + C(stratum)", frame, covariance="dispersion")
    assert_same_result(field(fit, "ci")["a"], field(want, "ci")["a"])
    own, other = (each.effects(frame)["effects"][0]["marginal_effect"] for each in (fit, want))
    assert own["std_error"] == pytest.approx(other["std_error"], rel=1e-5)
