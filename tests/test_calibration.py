"""What TRIPOD asks of a prediction model, against R's answers in `paper.json`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import HERE, read, shell, study

import oddsfit

ANSWERS = json.loads((HERE / "paper.json").read_text())
WOMEN = pd.read_csv(HERE / "new-models" / "data" / "contraception.csv")
FIRST, LATER = WOMEN[:1000], WOMEN[1000:]
SMALL, LARGE = "use ~ age + urban", "use ~ age + I(age^2) + urban + livch"


def test_calibration_has_rs_intervals_and_index():
    fit, want = oddsfit.fit(LARGE, FIRST), ANSWERS["evaluation"]
    found = fit.evaluate(LATER)
    assert_allclose(
        [found["calibration_intercept_ci"], found["calibration_slope_ci"]], want["line"], rtol=1e-6
    )
    assert_allclose(found["calibration_in_the_large_ci"], want["shift"], rtol=1e-6)
    assert found["ici"] == pytest.approx(want["ici"], rel=1e-6)
    assert found["observed_expected"] == pytest.approx(
        (LATER.use == "Y").sum() / fit.predict(LATER).sum()
    )


def test_calibration_intervals_cover_in_clustered_rows():
    rng, covered = np.random.default_rng(0), []
    fit = oddsfit.fit("y ~ a", study(0), cluster="set")
    for _ in range(200):
        rows = pd.DataFrame({"a": rng.normal(size=150), "set": np.arange(150)})
        rows["y"] = (rng.random(150) < fit.predict(rows)).astype(int)
        found = fit.evaluate(pd.concat([rows] * 3, ignore_index=True))
        covered.append(
            [
                low < 1 < high
                for low, high in (found["calibration_slope_ci"], found["observed_expected_ci"])
            ]
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.045)


def test_delongs_comparison_is_procs(tmp_path):
    fits = [oddsfit.fit(formula, FIRST) for formula in (SMALL, LARGE)]
    found = fits[0].compare_auc(fits[1], LATER)
    assert found["difference"]["z"] == pytest.approx(ANSWERS["evaluation"]["z"])
    assert found["auc"] == pytest.approx([fit.evaluate(LATER)["auc"] for fit in fits])
    files = [tmp_path / name for name in ("small.json", "large.json", "later.csv")]
    fits[0].save(files[0]), fits[1].save(files[1]), LATER.to_csv(files[2], index=False)
    assert json.loads(shell("compare", *files, "--json").stdout) == found
    with pytest.warns(oddsfit.OddsfitWarning, match="fitted rows"):
        fits[0].compare_auc(fits[1], FIRST)


def test_a_small_prediction_model_is_told_how_many_rows_it_needs():
    formula = "low ~ race * smoke + ns(lwt, 3) + age"
    assert oddsfit.fit(formula, read("birthwt")).warnings == []
    with pytest.warns(oddsfit.OddsfitWarning, match=f"about {ANSWERS['n_needed']} observations"):
        fit = oddsfit.fit(formula, read("birthwt"), validate="bootstrap", resamples=100)
    auc = fit.to_dict()["validation"]["measures"][0]
    apparent = fit.evaluate(read("birthwt"))["auc_ci"]
    assert auc["ci"][0] < auc["validated"] < auc["ci"][1] < apparent[1]
    assert np.diff(auc["ci"]) == pytest.approx(np.diff(apparent), rel=0.3)
