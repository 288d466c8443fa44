"""Drift from a model's baseline and between two tables, against counts made with NumPy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import HERE, assert_same_result, read, shell, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")

OLD, NEW = study(0, 2000), study(1, 1800)
OLD.loc[:99, "b"] = np.nan
NEW["a"] += 0.5
NEW.loc[::5, "b"], NEW.loc[1::20, "g"] = np.nan, "fresh"
NEW["day"] = pd.date_range("2023-11-01", "2024-01-31 23:00", periods=len(NEW)).floor("s")
MODELS = {
    "fit": lambda rows, **options: oddsfit.fit("y ~ a + log(b) + g", rows, **options),
    "scorecard": lambda rows, **options: oddsfit.scorecard("y ~ a + b + g", rows, **options),
    "recalibration": lambda rows, **options: oddsfit.recalibrate("y ~ a", rows, **options),
}
each_kind = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def index(old, new):
    return (new - old) @ np.log(new / old)


def in_tenths(old, new):
    """The index over the tenths of `old`, with a bin for missing values if there are any."""
    known = np.sort(old[~np.isnan(old)])
    cuts = known[np.arange(1, 10) * len(known) // 10]
    bins = (np.where(np.isnan(own), 10, np.digitize(own, cuts)) for own in (old, new))
    return index(*(np.bincount(own) / len(own) for own in bins))


def shifts(result):
    return {shift["name"]: shift for shift in result["variables"]}


def test_the_index_is_that_of_tenths_and_levels():
    fit = MODELS["fit"](OLD)
    result = fit.stability(NEW)
    found = shifts(result)
    assert result["score"]["psi"] == pytest.approx(in_tenths(fit.predict(OLD), fit.predict(NEW)))
    for name in "ab":
        want = in_tenths(OLD[name].to_numpy(), NEW[name].to_numpy())
        assert found[name]["psi"] == pytest.approx(want)
    assert_allclose([found["b"]["expected_missing"], found["b"]["actual_missing"]], [0.05, 0.2])
    new = NEW.g.value_counts(normalize=True)
    old = OLD.g.value_counts(normalize=True).reindex(new.index, fill_value=0.5 / len(OLD))
    assert found["g"]["psi"] == pytest.approx(index(old, new))
    assert (found["g"]["new_levels"], found["g"]["new_level_share"]) == (["fresh"], 0.05)


@each_kind
def test_a_saved_baseline_stands_for_the_old_table(make):
    model = pickle.loads(pickle.dumps(make(OLD)))
    assert_same_result(model.stability(NEW), model.stability(old=OLD, new=NEW))
    same = model.stability(OLD)
    assert_allclose([shift["psi"] for shift in [same["score"], *same["variables"]]], 0, atol=1e-12)
    assert model.stability(NEW)["score"]["psi"] > 0.05
    assert '"shares"' not in json.dumps(model.to_dict())


@each_kind
def test_a_frequency_weight_is_so_many_rows(make):
    weighted, expanded = make(OLD, weights="w"), make(OLD.loc[OLD.index.repeat(OLD.w)])
    new = NEW.drop(columns=["w", "y"])
    assert_same_result(weighted.stability(new)["variables"], expanded.stability(new)["variables"])


@each_kind
def test_a_prevalence_weights_the_baseline_to_the_population(make):
    everyone = study(3, 40_000)
    everyone = everyone[(everyone.y == 0) | (everyone.index % 10 == 0)]
    sampled = everyone[(everyone.y == 1) | (everyone.index % 15 == 0)]
    corrected = make(sampled, prevalence=everyone.y.mean())
    assert corrected.stability(everyone)["score"]["psi"] < 0.02
    assert make(sampled).stability(everyone)["score"]["psi"] > 0.06
    assert "weights" in corrected.stability(sampled)["warning_codes"]


@each_kind
def test_each_month_is_measured_as_if_it_came_alone(make):
    model, new = make(OLD), NEW.copy()
    new.loc[new.day >= "2024", "y"] = np.nan
    new.loc[:9, "day"] = pd.NaT
    periods = model.stability(new, by="day")["periods"]
    assert [own["period"] for own in periods] == ["2023-11", "2023-12", "2024-01", "(no date)"]
    rows = new[new.day.dt.month == 12]
    assert_same_result(periods[1], {"period": "2023-12"} | model.stability(rows))
    rows = rows.assign(p=model.predict(rows)).dropna(subset="p")
    measures = periods[1]["performance"]
    want = [len(rows), roc_auc_score(rows.y, rows.p), rows.y.mean(), rows.p.mean()]
    assert_allclose([measures[name] for name in ("n", "auc", "observed", "predicted")], want)
    line = oddsfit.fit("y ~ I(log(p / (1 - p)))", rows)
    assert measures["calibration_slope"] == pytest.approx(np.asarray(line.coef)[1])
    assert "performance" not in periods[2]


def test_outcomes_that_cannot_be_measured_cost_no_shift():
    fit = MODELS["fit"](OLD)
    alike = fit.stability(NEW.assign(y=0))["performance"]
    assert (alike["observed"], alike["auc"]) == (0, None)
    pending = fit.stability(NEW.assign(y="pending"))
    assert "pending" in pending["warnings"][0]
    assert pending["score"] == fit.stability(NEW.drop(columns="y"))["score"]


def test_ties_do_not_hide_a_shift():
    rng = np.random.default_rng(0)

    def rows(share):
        rare = rng.random(2000) < share
        return OLD.assign(
            flag=rare * 1.0, amount=rare * rng.exponential(size=2000), rate=0.1 * OLD.w
        )

    old, new = rows(0.03), rows(0.3).astype({"rate": "float32"})
    found = shifts(oddsfit.fit("y ~ flag + amount + rate", old).stability(new))
    for name in ("flag", "amount"):
        least = old[name][old.flag == 1].min()
        want = index(*(np.bincount(own[name] >= least) / 2000 for own in (old, new)))
        assert found[name]["psi"] == pytest.approx(want)
    assert found["rate"]["psi"] == 0


@pytest.mark.parametrize("weights", [None, "heavy"])
@pytest.mark.parametrize("memory", ["1G", "2M"])
def test_a_sample_stands_for_a_large_sorted_table(tmp_path, weights, memory):
    frame, file = study(4, 60_000).sort_values("a", ignore_index=True), tmp_path / "rows.csv"
    frame["heavy"] = np.where(frame.index == 31_234, 20_000, frame.w + 3 * (frame.a > 1))
    frame.loc[frame.a > 1.5, "b"], frame.loc[[20_001, 40_001], "g"] = np.nan, "rare"
    frame.to_csv(file, index=False)
    fit = oddsfit.fit("y ~ a + b + g", file, weights=weights, memory=memory)
    result = fit.stability(frame)
    assert max(shift["psi"] for shift in [result["score"], *result["variables"]]) < 0.005
    gaps = np.average(frame.b.isna(), weights=weights and frame[weights])
    assert shifts(result)["b"]["expected_missing"] == pytest.approx(gaps, abs=0.002)
    assert shifts(result)["g"]["new_levels"] == []


def test_a_baseline_is_bounded_and_names_no_row(tmp_path):
    frame = study(5, 30_000)
    frame["shop"], frame["email"] = (
        "s" + (frame.index % 5000).astype(str),
        "to" + frame.index.astype(str),
    )
    frame.loc[::7, "email"], frame["note"] = None, "dear sir " + frame.g
    fit = oddsfit.fit("y ~ shop + is.na(email) + text(note)", frame, penalty=0.01)
    fit.save(tmp_path / "model.json")
    kept = json.dumps(json.loads((tmp_path / "model.json").read_text())["baseline"])
    assert (len(kept) < 3000, "dear" in kept, '"to' in kept) == (True, False, False)
    found = shifts(fit.stability(frame.replace({"shop": {"s17": "opened"}})))
    assert found["shop"]["new_levels"] == ["opened"]
    assert found["email"]["actual_missing"] == pytest.approx(1 / 7, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("grade ~ a + C(w)", {"family": "multinomial"}),
        ("grade ~ a + C(w)", {"family": "ordinal"}),
        ("cbind(y, I(grade > 1)) ~ a + C(w)", {"family": "multilabel"}),
        ("y ~ a + C(w)", {"family": "conditional", "strata": "set"}),
        ("cbind(y, grade) ~ a + C(w)", {}),
    ],
)
def test_every_family_is_stable_on_rows_like_its_own(formula, options):
    fit, later = oddsfit.fit(formula, study(6, 25_000), **options), study(7, 10_000)
    result = fit.stability(later.assign(day="2024-05"), by="day")
    assert max(shift["psi"] for shift in [result["score"], *result["variables"]]) < 0.01
    measures = fit.evaluate(later)
    auc = measures.get("auc") or measures["macro_auc"]
    assert result["periods"][0]["performance"]["auc"] == pytest.approx(auc)
    moved = fit.stability(later.assign(a=3 * later.a, w=later.w + 1))
    assert (moved["score"]["psi"] > 0.25, shifts(moved)["w"]["new_levels"]) == (True, ["4"])


@pytest.mark.parametrize("name", ["v1/binary", "v2/online", "v2/scorecard"])
def test_a_model_without_a_baseline_takes_two_tables(name):
    model, rows = oddsfit.load(HERE / "models" / f"{name}.json"), read("birthwt")
    with pytest.raises(oddsfit.OddsfitError, match="old table before the new one"):
        model.stability(rows)
    assert model.stability(rows, rows)["score"]["psi"] == 0
    assert model.stability(rows, rows[rows.low == rows.low[0]][:40])["score"]["psi"] > 0


@pytest.mark.parametrize("kind", ["fit", "scorecard"])
def test_the_shell_and_the_report_show_drift(tmp_path, kind):
    model, file, data = MODELS[kind](OLD), tmp_path / "model.json", tmp_path / "new.csv"
    model.save(file)
    NEW.to_csv(data, index=False)
    want = model.stability(NEW, by="day")
    assert_same_result(
        json.loads(shell("stability", file, data, "--by", "day", "--json").stdout), want
    )
    assert shell("stability", file, data, "--by", "day").stdout == f"{want}\n"
    refused = shell("stability", file, data, "--by", "g")
    assert (refused.returncode, "`--by` takes dates" in refused.stderr) == (1, True)

    page = shell("report", file, data, "--by", "day").stdout
    assert all(text in page for text in ("<h2>Drift", "2023-12", "fresh", "AUC by month"))
    assert "<h2>Drift" not in model.report(OLD).html
    unlabelled = model.report(NEW.drop(columns="y").replace("fresh", "<script>"))
    assert ("stability" in unlabelled.plots, "roc" in unlabelled.plots) == (True, False)
    assert "&#60;script" in unlabelled.html
