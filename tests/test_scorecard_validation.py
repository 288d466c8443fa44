"""A scorecard's validation, rating bands and cut-offs, against sums over the rows."""

import numpy as np
import pandas as pd
import pytest
from cards import CREDIT, with_noise, with_rates
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, roc_auc_score
from support import study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:These bins have fewer")


def test_forward_validation_is_a_new_card_for_each_period():
    frame = study(0, 1800).assign(day=np.repeat(["31.01.2024", "29.02.2024", "31.03.2024"], 600))
    card = oddsfit.scorecard("y ~ a + b + g", frame, validate="forward", time="day", cv_folds=2)
    for period, start in zip(card.to_dict()["validation"]["periods"], (600, 1200), strict=True):
        own, later = oddsfit.scorecard("y ~ a + b + g", frame[:start]), frame[start : start + 600]
        assert period["auc"] == pytest.approx(roc_auc_score(later.y, own.predict(later)))
    assert card.to_dict()["performance"]["n"] == 1200


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"sampling_weights": "w"}])
def test_cross_validation_is_a_new_card_for_each_fold(options):
    frame = with_noise(study(0, 1500), 0).assign(fold=np.arange(1500) % 4)
    frame.loc[0, "g"], frame.loc[1, "a"], frame.loc[2, "y"] = "once", np.nan, np.nan
    formula = "y ~ a + b + g + number + label"
    options = options | {"screening_level": 0.5, "max_p_value": 0.3}
    card = oddsfit.scorecard(formula, frame, validate="cv", folds="fold", **options).to_dict()
    frame = frame.dropna(subset="y")
    for fold in range(4):
        held = frame.fold == fold
        lacking = "separate" if frame.a[~held].isna().any() else "average"
        own = oddsfit.scorecard(formula, frame[~held], missing_bin=lacking, **options)
        frame.loc[held, "p"] = own.predict(frame[held], unseen="average")
    weights = frame.w if len(options) > 2 else None
    auc = roc_auc_score(frame.y, frame.p, sample_weight=weights)
    found = {each["name"]: each["validated"] for each in card["validation"]["measures"]}
    # A fold's design effect is that of the whole sample, which moves a few points.
    close = 2e-3 if "sampling_weights" in options else 1e-9
    assert found["gini"] == pytest.approx(2 * auc - 1, abs=close)
    want = log_loss(frame.y, frame.p, sample_weight=weights)
    assert found["log_loss"] == pytest.approx(want, abs=close)
    assert card["performance"]["gini"] == pytest.approx(found["gini"])
    assert card["performance"]["rows"] == "out-of-fold"


@pytest.mark.filterwarnings("ignore:.*too many variables")
def test_validation_sees_through_a_card_of_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 20))).add_prefix("x").assign(y=np.arange(600) % 2)

    def gini(**options):
        card = oddsfit.scorecard("y ~ .", frame, screening_level=1, **options)
        return card.to_dict()["validation"]["measures"][0]

    cv, bootstrap = gini(validate="cv"), gini(validate="bootstrap", resamples=30)
    assert cv["training"] == bootstrap["training"] > 0.3
    assert abs(cv["validated"]) < 0.12
    assert bootstrap["validated"] < bootstrap["training"] / 2
    assert gini(validate="cv") == cv != gini(validate="cv", seed=1)


def test_cross_validation_splits_the_counts_of_a_frequency_table():
    counts = with_rates([0.1, 0.3, 0.5]).value_counts().reset_index()
    card = oddsfit.scorecard("y ~ x", counts, weights="count", validate="cv").to_dict()
    gini = card["validation"]["measures"][0]
    assert card["validation"]["out_of_fold"]["n"] == 1200
    assert gini["validated"] == pytest.approx(gini["training"], abs=0.06)


@pytest.mark.parametrize("kind", ["none", "weights", "sampling_weights", "prevalence"])
def test_gini_bands_and_cutoffs_are_sums_over_the_rows(kind):
    options = {"none": {}, "prevalence": {"prevalence": 0.1}}.get(kind, {kind: "w"})
    old, new = study(0, 3000), study(1, 2000)
    card = oddsfit.scorecard("y ~ a + b + g", old, **options)
    stored = card.to_dict()["performance"]
    assert card.performance(old) == stored
    for frame, found, rows in [(old, stored, "training"), (new, card.performance(new), "given")]:
        y, score, p = frame.y, card.predict_table(frame)["score"], card.predict(frame)
        w = frame.w.to_numpy() if "weights" in kind else np.ones(len(frame))
        seen = w if kind == "weights" else np.ones(len(frame))
        if kind == "prevalence":
            w = np.where(y, 0.1 / y.mean(), 0.9 / (1 - y.mean()))
        assert found["rows"] == rows
        assert found["gini"] == pytest.approx(2 * roc_auc_score(y, -score, sample_weight=w) - 1)
        assert [band["from"] for band in found["bands"]] == [b["from"] for b in stored["bands"]]
        assert sum(band["n"] for band in found["bands"]) == seen.sum()
        for band in found["bands"]:
            own = (score >= (band["from"] or -np.inf)) & (score < (band["below"] or np.inf))
            assert (band["n"], band["events"]) == (seen @ own, seen @ (own * y))
            want = [w @ own / w.sum(), *(np.average(v, weights=w * own) for v in (y, p))]
            assert_allclose([band["share"], band["bad_rate"], band["predicted"]], want)
        approval = {cut: w @ (score >= cut) / w.sum() for cut in set(score)}
        shares = np.linspace(0.05, 1, 20) - 1e-9
        cuts = {max(cut for cut in approval if approval[cut] >= share) for share in shares}
        assert [cutoff["score"] for cutoff in found["cutoffs"]] == sorted(cuts, reverse=True)
        for cutoff in found["cutoffs"]:
            own = score >= cutoff["score"]
            assert cutoff["approval_rate"] == pytest.approx(approval[cutoff["score"]])
            assert cutoff["bad_rate"] == pytest.approx(np.average(y, weights=w * own))
            assert cutoff["bads_declined"] == pytest.approx(np.average(~own, weights=w * y))


def test_given_bands_name_each_row():
    card = oddsfit.scorecard("Status ~ .", CREDIT, bands=[500, 540])
    found = card.predict_table(CREDIT)
    assert found["band"] == list(np.array(["C", "B", "A"])[np.digitize(found["score"], [500, 540])])
    bands = card.to_dict()["performance"]["bands"]
    assert {band["name"]: band["n"] for band in bands} == pd.Series(
        found["band"]
    ).value_counts().to_dict()
