"""Adjusted risks, tests of terms and effective doses, against R's answers in `paper.json`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from support import DATA, HERE, read, shell, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
ANSWERS = json.loads((HERE / "paper.json").read_text())
MORE = HERE / "new-models" / "data"
DESIGN = {"cluster": "SDMVPSU", "survey_strata": "SDMVSTRA", "sampling_weights": "WTMEC2YR"}
# Each fit's file, formula and options, and the margins that are asked of it.
FITS = {
    "plain": (DATA / "birthwt.csv", "low ~ race * smoke + ns(lwt, 3) + age", {}, "smoke", "race"),
    "clustered": (
        MORE / "contraception.csv",
        "use ~ ns(age, 3) * urban + C(livch)",
        {"cluster": "district"},
        {"age": [-10, 5]},
        "urban",
    ),
    "survey": (
        MORE / "nhanes.csv",
        "HI_CHOL ~ C(race) * C(RIAGENDR) + agecat",
        DESIGN,
        "RIAGENDR",
        "race",
    ),
}


def fitted(kind):
    return oddsfit.fit(FITS[kind][1], FITS[kind][0], **FITS[kind][2])


@pytest.mark.parametrize("kind", FITS)
def test_margins_are_those_of_marginaleffects(kind):
    file, _, _, at, by = FITS[kind]
    found, want = fitted(kind).margins(file, at=at, by=by), ANSWERS[kind]
    for name, values in want["risks"].items():
        assert_allclose([own[name] for own in found["risks"]], values, rtol=2e-5)
    for name in ("risk_difference", "risk_ratio", "marginal_odds_ratio", "odds_ratio"):
        rows = (
            found["odds_ratios"]
            if name == "odds_ratio"
            else [own[name] for own in found["comparisons"]]
        )
        scale = (lambda value: value) if name == "risk_difference" else np.log
        got = [[scale(own["estimate"]), scale(own["ci"][0]), own["p_value"]] for own in rows]
        wanted = [want[name][key] for key in ("estimate", "lower", "p_value")]
        assert_allclose(np.transpose(got), wanted, rtol=2e-4, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("kind", FITS)
def test_tests_of_terms_are_those_of_car(kind):
    found = {own["name"]: own["p_value"] for own in fitted(kind).wald_tests()["tests"]}
    assert {name: found[name] for name in ANSWERS[kind]["tests"]} == pytest.approx(
        ANSWERS[kind]["tests"], rel=1e-4
    )


@pytest.mark.parametrize("term", ["ns(lwt, 3)", "rcs(lwt, c(80, 113, 132, 250))"])
def test_a_splines_non_linear_part_does_not_depend_on_its_basis(term):
    knots = read("birthwt").lwt.quantile([1 / 3, 2 / 3]).tolist()
    term = term.replace("113, 132", ", ".join(map(repr, knots)))
    tests = oddsfit.fit(f"low ~ race + {term}", read("birthwt"), wald_tests=True).to_dict()
    assert tests["wald_tests"][-1]["name"].endswith("(non-linear)")
    assert tests["wald_tests"][-1]["statistic"] == pytest.approx(ANSWERS["nonlinear"], rel=1e-6)


def test_a_cubic_is_as_far_from_a_line_in_any_basis():
    terms = ["poly(lwt, 3)", "bs(lwt)", "poly(lwt, 3, raw=TRUE)"]
    fits = [oddsfit.fit(f"low ~ {term}", read("birthwt")) for term in terms]
    statistics = [fit.wald_tests()["tests"][1]["statistic"] for fit in fits]
    assert_allclose(statistics, statistics[0], rtol=1e-6)


def test_pairs_are_corrected_as_in_emmeans():
    found = fitted("plain").margins(FITS["plain"][0], at=["race", "smoke"], pairwise=True)
    got = [[own["p_value"], np.log(own["ci"][0])] for own in found["odds_ratios"]]
    assert_allclose(np.transpose(got), [*ANSWERS["pairwise"].values()], rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("grade ~ a * g + b", {"family": "ordinal"}),
        ("grade ~ a + g", {"family": "ordinal", "nominal": "g"}),
        ("grade ~ a + g", {"family": "multinomial", "baseline": 2}),
        ("y ~ s(a) + g", {"link": "probit", "weights": "w"}),
        ("y ~ a + g", {"absorb": "ward", "cluster": "ward"}),
    ],
)
def test_a_margin_is_the_mean_of_predictions(formula, options):
    frame = study(1, 600).assign(ward=np.arange(600) // 30, side=np.arange(600) % 2)
    fit = oddsfit.fit(formula, frame, **options)
    found = fit.margins(frame, at={"a": "-1:1:2", "g": ["q"]}, by="side")
    assert len(found["risks"]) in (4, 16)
    for risk in found["risks"]:
        rows = frame[frame.side == risk["at"]["side"]].assign(a=risk["at"]["a"], g="q")
        chances = np.reshape(fit.predict(rows), (len(rows), -1))[:, int(risk.get("class", 0))]
        mean = np.average(chances, weights=rows.w if "weights" in options else None)
        assert risk["estimate"] == pytest.approx(mean)
        assert risk["ci"][0] < mean < risk["ci"][1]


def test_a_matched_study_gets_odds_ratios_within_a_matching_variable():
    frame = read("infert")
    fit = oddsfit.fit(
        "case ~ spontaneous * education", frame, family="conditional", strata="stratum"
    )
    found = fit.margins(frame, at={"spontaneous": [0, 1]}, by="education")
    for own in found["odds_ratios"]:
        rows = frame[frame.education == own["within"]["education"]]
        alone = oddsfit.fit(
            "case ~ spontaneous", rows, family="conditional", strata="stratum", method="mle"
        )
        assert own["estimate"] == pytest.approx(alone.odds_ratios["spontaneous"])
    assert (len(found["odds_ratios"]), found["risks"]) == (3, [])


@pytest.mark.parametrize("term", ["log_dose", "log10(dose)"])
def test_an_effective_dose_has_fiellers_interval(term):
    frame = read("beetle").eval("dose = 10 ** log_dose")
    fit = oddsfit.fit(f"cbind(killed, alive) ~ {term}", frame)
    column, back = ("dose", lambda x: 10**x) if "(" in term else ("log_dose", lambda x: x)
    found = fit.effective_doses(frame, column, risks=[0.5, 0.999])["doses"]
    for own in found:
        a, b = np.asarray(fit.coef) - [logit(own["risk"]), 0]
        square = np.outer([a, b], [a, b]) - 1.959963984540054**2 * np.asarray(fit.vcov)
        roots = np.sort(np.roots([square[1, 1], 2 * square[0, 1], square[0, 0]]))
        assert_allclose([own["dose"], *own["ci"]], back(np.array([-a / b, *roots])), rtol=1e-8)
    assert len(found) == 2


def test_a_dose_without_a_clear_effect_has_no_bounds():
    frame = pd.DataFrame({"dose": [1, 2, 3], "y": [4, 5, 6], "n": [6, 5, 4]})
    fit = oddsfit.fit("cbind(y, n) ~ dose", frame)
    assert fit.effective_doses(frame, "dose", risks=0.5)["doses"][0]["ci"] == ["-inf", "+inf"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"at": "agee"}, "no column `agee`.*age"),
        ({"at": {"race": "green"}}, "no level `green`"),
        ({"at": "age=old"}, "is a number"),
        ({"at": "age=20:70:0"}, "must reach its end"),
        ({"at": "race", "by": "race"}, "named twice"),
        ({"at": "race", "pairwise": True, "reference": "white"}, "drop `reference="),
    ],
)
def test_a_wrong_request_says_why(options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        fitted("plain").margins(FITS["plain"][0], **options)


def test_the_shell_gives_the_same_margins_and_draws_them(tmp_path):
    fit, file, plot = fitted("plain"), FITS["plain"][0], tmp_path / "risks.svg"
    fit.save(tmp_path / "model.json")
    call = ["margins", tmp_path / "model.json", file, "--at", "lwt=100:200:25", "--by", "smoke"]
    done = shell(*call, "--reference", "130", "--json", "--plot", plot)
    found = fit.margins(file, at={"lwt": range(100, 201, 25)}, by="smoke", reference=130)
    assert json.loads(done.stdout) == found
    assert {own["reference"] for own in found["odds_ratios"]} == {130}
    assert plot.read_text("utf-8") == found.plot.svg
    assert found.odds_plot.svg.count("<polygon") == 2
