"""What follows a fit with random effects: predictions, effects, exports, validation and reports."""

import json
import pickle

import marginal
import numpy as np
import pandas as pd
import pytest
from engines import assert_agrees, explaining
from marginal import CDF, GRID, LOG_WEIGHTS, grouped, row_logs
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from support import shell, values

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
FRAME = grouped()
# Known people, new ones at known sites, a known one at another site, and new sites.
NEW = grouped(1, groups=70, size=1).assign(id=lambda own: own.id + 100 * (own.id % 7 == 3))
NEW.loc[0, "site"] = "s1"
WEIGHTS = np.exp(LOG_WEIGHTS)


def effects_of(fit, group, term="(Intercept)"):
    found = fit.group_effects()["effects"]
    return {
        own["level"]: own["estimate"]
        for own in found
        if (own["group"], own["term"]) == (group, term)
    }


@pytest.mark.parametrize("link", CDF)
def test_a_new_group_is_averaged_over_and_a_known_one_is_not(link):
    fit = oddsfit.fit("y ~ x + (1 + x | id) + (1 | site)", FRAME, link=link)
    (people, sites), (first, slope), ids = fit.to_dict()["random"], values(fit), NEW.id.astype(str)
    person = ids.map(effects_of(fit, "id")) + NEW.x * ids.map(effects_of(fit, "id", "x"))
    site, z = (
        NEW.site.map(effects_of(fit, "site")),
        np.column_stack([np.ones(70), NEW.x]) * people["sd"],
    )
    variance = (
        person.isna() * (z @ people["correlation"] * z).sum(1) + site.isna() * sites["sd"][0] ** 2
    )
    eta = first + slope * NEW.x + person.fillna(0) + site.fillna(0)
    want = CDF[link](eta.to_numpy()[:, None] + np.outer(variance**0.5, GRID)) @ WEIGHTS
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(NEW), want, atol=1e-6)
    assert np.isnan(fit.predict(NEW, unseen="blank")).tolist() == (variance > 0).tolist()
    with pytest.raises(oddsfit.OddsfitError, match="103"):
        fit.predict(NEW, unseen="error")


def test_effects_and_intervals_are_of_the_population_average():
    fit, z = oddsfit.fit("y ~ x + arm + (0 + x | id)", FRAME), FRAME.x.to_numpy()[:, None]
    at = np.append(values(fit), fit.to_dict()["random"][0]["sd"])

    def likelihood(p):
        eta = (p[0] + p[1] * FRAME.x + p[2] * FRAME.arm).to_numpy()
        return marginal.on_a_grid(
            lambda eta: row_logs(eta, FRAME.y, [], "logit"), eta, z, p[None, 3:], FRAME.id
        )

    arms = FRAME.arm.to_numpy()[:, None]

    def risk(p, x=z, arm=arms):
        return np.mean(expit(p[0] + (p[1] + p[3] * GRID) * x + p[2] * arm) @ WEIGHTS)

    def inferred(function):
        gradient = marginal.curvature(function, at)[0]
        return function(at), (gradient @ covariance @ gradient) ** 0.5

    covariance = np.linalg.inv(-marginal.curvature(likelihood, at)[1])
    found = {own["name"]: own["marginal_effect"] for own in fit.effects(FRAME)["effects"]}
    wanted = {
        "x": inferred(lambda p: (risk(p, z + 1e-3) - risk(p, z - 1e-3)) / 2e-3),
        "arm": inferred(lambda p: risk(p, arm=1) - risk(p, arm=0)),
    }
    for name, want in wanted.items():
        assert_allclose([found[name]["estimate"], found[name]["std_error"]], want, rtol=1e-3)
    middle, error = inferred(lambda p: logit(risk(p, np.array([[1.5]]), 1)))
    bounds = pd.DataFrame(fit.predict_interval({"x": 1.5, "arm": 1, "id": -1}))
    want = expit(middle + 1.959964 * error * np.array([-1, 1]))
    assert_allclose(bounds[["lower", "upper"]].iloc[0], want, rtol=1e-3)


EXPORTED = {
    "nested": ("y ~ x + f + (1 | site/id)", {}),
    "slopes": ("y ~ x + offset(shift) + (1 + x + f || id) + (1 | site)", {"link": "probit"}),
    "ordinal": ("grade ~ x + (1 + x | id)", {"family": "ordinal"}),
}


@pytest.mark.parametrize(("formula", "options"), EXPORTED.values(), ids=EXPORTED)
def test_every_engine_scores_and_explains_known_and_new_groups(engine, formula, options):
    fit = oddsfit.fit(formula, FRAME, **options)
    assert_agrees(engine, fit, NEW)
    for unseen in ("average", "blank"):
        got, want = (
            engine(explaining(fit, unseen=unseen), NEW),
            pd.DataFrame(fit.explain(NEW, unseen=unseen)),
        )
        parts = want.filter(like="part_")
        assert_allclose(got[parts.columns].to_numpy(float, na_value=np.nan), parts, atol=1e-9)
        assert got.reason_1.fillna("").tolist() == want.reason_1.fillna("").tolist()


def test_a_known_groups_effect_is_one_of_its_parts():
    fit = oddsfit.fit("y ~ x + offset(shift) + (1 | id)", FRAME)
    found = pd.DataFrame(fit.explain(FRAME))
    assert_allclose(found["part_random(id)"], FRAME.id.astype(str).map(effects_of(fit, "id")))
    assert_allclose(found.linear_predictor, logit(fit.predict(FRAME)), atol=1e-12)


def test_validation_keeps_the_outermost_groups_whole():
    formula, frame = "y ~ x + (1 | id) + (1 | site)", FRAME[:180]
    found = oddsfit.fit(formula, frame, validate="cv", cv_folds=6).to_dict()["validation"]
    sites = [frame.site == site for site in frame.site.unique()]
    chances = np.concatenate(
        [oddsfit.fit(formula, frame[~own]).predict(frame[own]) for own in sites]
    )
    assert found["out_of_fold"]["log_loss"] == pytest.approx(log_loss(frame.y, chances), rel=1e-5)


def test_missing_values_and_aliased_terms_are_as_in_any_fit():
    frame = FRAME.assign(twice=2 * FRAME.x, shift=FRAME["shift"].mask(FRAME.index % 9 == 0))
    frame["id"] = frame.id.mask(frame.index == 1)
    fit = oddsfit.fit(
        "y ~ . + (1 | id)", frame[["y", "x", "twice", "shift", "id"]], on_missing="fill"
    )
    rows = frame.dropna(subset="id")
    rows = rows.assign(
        gap=rows["shift"].isna() * 1, shift=rows["shift"].fillna(rows["shift"].median())
    )
    want = oddsfit.fit("y ~ x + shift + gap + (1 | id)", rows)
    assert (fit.to_dict()["n"], fit.log_likelihood) == (359, pytest.approx(want.log_likelihood))
    assert_allclose(fit.predict(frame.drop(1)), want.predict(rows), atol=1e-5)


def test_the_shell_fits_saves_and_reports(tmp_path):
    data, model, page = tmp_path / "rows.csv", tmp_path / "model.json", tmp_path / "page.html"
    frame = FRAME.assign(site="<b>" + FRAME.site, id=FRAME.id.map("{:020}".format))
    frame.to_csv(data, index=False)
    formula = "y ~ ns(x, 2) + (1 | site/id)"
    done, fit = (
        shell("fit", data, formula, "-o", model, "--report", page),
        oddsfit.fit(formula, frame),
    )
    assert "Median odds ratio" in done.stdout, done.stderr
    assert_allclose(oddsfit.load(model).predict(data), fit.predict(frame), atol=1e-6)
    found = json.loads(shell("group-effects", model, "--json").stdout)["effects"]
    assert {own["level"] for own in found} == {*frame.site, *(frame.site + ":" + frame.id)}
    text = page.read_text("utf-8")
    assert all(
        words in text for words in ("How the groups differ", "Rank of the group", "not straight")
    )
    assert "<b>s" not in text
    assert json.loads(shell("stability", model, data, "--json").stdout)["score"]["psi"] < 1e-9
    assert (
        "a random effect needs all rows in memory"
        in shell("fit", data, formula, "--memory=10K").stderr
    )
