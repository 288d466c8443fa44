"""Scorecards, against direct sums, brute force and SciPy's bounded minimizer."""

import html
import io
import json
import sqlite3
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from cards import BAD, CREDIT, printed
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from support import DATA, shell, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore:These bins have fewer")


@pytest.fixture(scope="module")
def card():
    return oddsfit.scorecard("Status ~ .", CREDIT, special={"Assets": [0]})


def on_the_cuts(card):
    """Applicants whose every number is on a cut point, or as near below one as a number can be."""
    frame = CREDIT[:200].copy()
    for variable in card.to_dict()["variables"]:
        cuts = [b["holds"]["range"][0] for b in variable["bins"][1:] if "range" in b["holds"]]
        if cuts:
            frame[variable["name"]] = np.resize([*cuts, *np.nextafter(cuts, -np.inf)], 200)
    return pd.concat([frame, CREDIT[CREDIT.isna().any(axis=1)][::4]], ignore_index=True)


def test_the_printed_table_is_the_scorer(card):
    frame = on_the_cuts(card)
    points = {n: sum(line.points * rows for line, rows in own) for n, own in printed(card, frame)}
    found = card.predict_table(frame)
    assert np.array_equal(found["score"], card.to_dict()["base_points"] + sum(points.values()))
    assert_allclose(found["probability"], 1 / (1 + 50 * 2 ** ((found["score"] - 600) / 20)))
    best = {
        name: max(line.points for line, _ in own if not line.bin.endswith(")"))
        for name, own in printed(card, frame)
    }
    lost = pd.DataFrame({name: best[name] - points[name] for name in points})
    assert found["reason_1"] == list(lost.idxmax(axis=1))
    assert_allclose(
        [lost.loc[row, name] for row, name in enumerate(found["reason_2"])], np.sort(lost)[:, -2]
    )


def test_every_engine_gives_the_same_score(card, engine):
    frame = on_the_cuts(card)
    frame.loc[0, "Job"] = "astronaut"
    result = engine(card, frame)
    assert pd.isna(result.score.iloc[0])
    assert list(result.score[1:]) == list(card.predict_table(frame[1:])["score"])
    assert list(result.label[1:]) == card.classify(frame[1:])


@pytest.mark.filterwarnings("ignore:.*no prediction")
@pytest.mark.parametrize(
    "options",
    [
        {"reasons": 20, "bands": [480, 520.5, 560]},
        {"missing_bin": "worst", "unseen_bin": {"Job": "partime", ".": "best"}},
        # So coarse a scale makes many ties.
        {"pdo": 2, "reasons": 4},
        {"reasons": 0},
    ],
)
def test_every_engine_gives_the_same_reasons_and_bands(engine, options):
    frame = CREDIT.rename(columns={"Records": 'it\'s "on" file'})
    card = oddsfit.scorecard("Status ~ .", frame, **options)
    new = frame[::25].reset_index(drop=True)
    new.loc[0, "Job"], new.loc[1, "Seniority"], new.loc[2, "Home"] = "astronaut", np.nan, "boat"
    got, want = engine(card, new), pd.DataFrame(card.predict_table(new))
    assert set(got) == set(want)
    assert_allclose(got.score.astype(float), want.score)
    for name in set(want) - {"probability", "score"}:
        assert list(got[name].fillna("")) == list(want[name].fillna("")), name


def test_bins_are_large_monotone_and_have_their_own_evidence(card):
    values = {each["name"]: each["information_value"] for each in card.to_dict()["variables"]}
    for name, own in printed(card, CREDIT):
        shares = np.array([[(rows & ~BAD).sum(), (rows & BAD).sum()] for _, rows in own])
        assert [line.n for line, _ in own] == list(shares.sum(axis=1))
        if shares.all():
            good, bad = (shares / shares.sum(axis=0)).T
            assert_allclose([line.woe for line, _ in own], np.log(good / bad))
            assert values[name] == pytest.approx((good - bad) @ np.log(good / bad))
        ordinary = [line for line, _ in own if not line.bin.endswith(")")]
        assert min(line.n for line in ordinary) >= 0.05 * len(CREDIT)
        assert len(set(np.sign(np.diff([line.woe for line in ordinary])))) <= 1
        assert all(line.points * line.woe >= 0 for line, _ in own)
    missing = dict(printed(card, CREDIT))["Income"][-1][0]
    assert (missing.bin, missing.n) == ("(missing)", 381) and missing.points < -10


def test_coefficients_are_the_constrained_optimum():
    frame = study(0, 4000).assign(echo=lambda frame: frame.a + 0.8 * frame.b.clip(0, 1) ** 2)
    frame["echo"] += np.random.default_rng(0).normal(size=4000) / 9
    card = oddsfit.scorecard("y ~ a + echo + g", frame)
    alone = [oddsfit.scorecard(f"y ~ {name}", frame) for name in ("a", "echo", "g")]
    X = np.column_stack(
        [sum(b.woe * r for b, r in next(printed(each, frame))[1]) for each in alone]
    )

    def loss(at):
        score = at[0] - X @ at[1:]
        slopes = expit(score) - frame.y
        return (np.logaddexp(0, score) - frame.y * score).sum(), np.r_[slopes.sum(), -slopes @ X]

    want = minimize(
        loss, np.zeros(4), jac=True, bounds=[(None, None)] + [(0, None)] * 3, tol=1e-14
    ).x
    found = {each["name"]: each["coefficient"] for each in card.to_dict()["variables"]}
    assert want[2] == 0 and card.to_dict()["left_out"][0][0] == "echo"
    assert_allclose([found["a"], found["g"]], want[[1, 3]], rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_no_other_monotone_bins_are_likelier(seed):
    frame = study(seed, 500).assign(x=lambda frame: (2 * frame.a).round().clip(-4, 4))

    def worth(cuts):
        n, k = frame.groupby(np.digitize(frame.x, cuts)).y.agg(["size", "sum"]).to_numpy().T
        allowed = n.min() >= 50 and all(a <= b for a, b in pairwise(k / n))
        return (xlogy(k, k / n) + xlogy(n - k, 1 - k / n) - 0.5).sum() if allowed else -np.inf

    (variable,) = oddsfit.scorecard("y ~ x", frame, min_bin_size=0.1).to_dict()["variables"]
    best = max(worth(cuts) for k in range(1, 9) for cuts in combinations(range(-3, 5), k))
    assert worth([b["holds"]["range"][0] for b in variable["bins"][1:]]) == pytest.approx(best)


def test_weights_are_repeated_rows():
    frame = study(0, 900)
    repeated = frame.loc[frame.index.repeat(frame.w)]
    weighted = oddsfit.scorecard("y ~ a + b + g", frame, weights="w")
    assert weighted.to_csv() == oddsfit.scorecard("y ~ a + b + g", repeated).to_csv()


def test_a_gap_without_evidence_gets_no_score(card):
    assert np.isnan(card.predict(CREDIT[:1].assign(Seniority=np.nan))).all()


def test_the_shell_makes_saves_and_compares(tmp_path):
    file, data, young = tmp_path / "card.json", DATA / "credit.csv", tmp_path / "young.csv"
    options = ["--cuts", "Age=25,40.5", "--pdo", 40, "--base-score", 500, "--base-odds", 1]
    done = shell(
        "scorecard", data, "Status ~ Age + Job", *options, "-o", file, "--report", tmp_path / "r"
    )
    assert "25 ≤ x < 40.5" in done.stdout and "Status = bad" in done.stdout
    assert shell("summary", file).stdout == done.stdout
    scores = pd.read_csv(io.StringIO(shell("predict", file, data).stdout))
    assert_allclose(scores.probability, 1 / (1 + 2 ** ((scores.score - 500) / 40)))
    assert scores.probability.mean() == pytest.approx(BAD.mean(), abs=0.003)
    assert json.loads(shell("evaluate", file, data, "--json").stdout)["rows"] == "training"
    assert "25 ≤ x < 40.5" in html.unescape((tmp_path / "r").read_text())

    new = CREDIT[(CREDIT.Age < 30) | (CREDIT.index % 3 == 0)].replace({"Job": {"others": "gig"}})
    new.to_csv(young, index=False)
    shifts = json.loads(shell("stability", file, data, young, "--json").stdout)["variables"]
    shifts = {shift["name"]: shift for shift in shifts}
    before, after = (np.bincount(np.digitize(f.Age, [25, 40.5])) / len(f) for f in (CREDIT, new))
    assert shifts["Age"]["psi"] == pytest.approx((after - before) @ np.log(after / before))
    assert shifts["Job"]["actual"][-1] == pytest.approx((new.Job == "gig").mean())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("Status ~ Age + leak", {}, "is `leak` a copy of the outcome"),
        ("Status ~ Age", {"cuts": {"Age": [30, 500]}}, "no rows with x ≥ 500"),
        ("Status ~ Age", {"cuts": {"Aeg": [30]}}, "no variable `Aeg`"),
        ("Status ~ Age * Job", {}, "no interactions"),
        ("Status ~ Job", {"label_groups": {"Job": [["fixd"]]}}, "did you mean `fixed`"),
        ("Status ~ Job", {"label_groups": {"Job": [["fixed"], ["fixed"]]}}, "`fixed` twice"),
        ("Status ~ Job", {"label_groups": {"Job": [[]]}}, "needs a label"),
        ("Status ~ Age", {"label_groups": {"Age": [[30, 31]]}}, r"`Age` is numbers.*C\(\)"),
        ("Status ~ Job", {"order": {"Job": ["fixed", "others"]}}, "`freelance`, which `order=`"),
        ("Status ~ Job", {"direction": {"Job": "rising"}}, "in no order"),
        ("Status ~ Age", {"direction": "up"}, "one of `rising`"),
        ("Status ~ Age", {"direction": "rising"}, "`Age`, has event rates that do not follow"),
        ("Status ~ Age", {"max_bins": 1}, "at least 2"),
        ("Status ~ Age", {"missing_bin": "wrost"}, "needs its variable"),
        ("Status ~ Age", {"missing_bin": {"Age": "old"}}, "no value `old`"),
        ("Status ~ Job", {"unseen_bin": {"Job": "pilot"}}, "no value `pilot`"),
        ("Status ~ Age", {"force": "Job"}, "no variable `Job` for `force=`"),
        ("Status ~ Age", {"bands": [600, 500]}, "rising scores"),
        ("Status ~ Age", {"max_correlation": 70}, "at most 1"),
        ("Status ~ Age", {"cv_folds": 5}, "go with `validate='cv'`"),
    ],
)
def test_what_cannot_be_a_scorecard_is_refused(formula, options, words):
    with pytest.raises(oddsfit.OddsfitError, match=words):
        oddsfit.scorecard(formula, CREDIT.assign(leak=BAD * 1.0), **options)


def test_sqlite_gives_no_score_for_text_that_is_no_number():
    card = oddsfit.scorecard("Status ~ Income", CREDIT)
    base = sqlite3.connect(":memory:")
    base.execute("CREATE TABLE data (Income TEXT)")
    base.executemany("INSERT INTO data VALUES (?)", [["1,200"], ["90"], [""], ["NA"], [None]])
    known, gap = card.predict_table({"Income": [90, np.nan]})["score"]
    got = pd.read_sql(card.to_sql(), base).score
    assert_allclose(got, [np.nan, known, gap, gap, gap])


def test_repeated_options_for_one_variable_add_up():
    def table(*words):
        return shell("scorecard", DATA / "credit.csv", "Status ~ Age", "--csv", *words).stdout

    repeated = table("--cuts=Age=25", "--cuts=Age=40", "--special=Age=30", "--special=Age=31")
    assert repeated == table("--cuts=Age=25,40", "--special=Age=30,31") != ""


def test_the_shell_takes_the_options_that_python_does(tmp_path):
    data, file = tmp_path / "loans.csv", tmp_path / "card.json"
    CREDIT.replace({"Job": {"others": ">= 2 jobs"}}).to_csv(data, index=False)
    words = [
        *("--label-groups=Home=owner,parents", "--label-groups=Home=rent,priv", "--max-bins=4"),
        *("--order=Job=fixed,freelance,>= 2 jobs,partime", "--max-bins=Seniority=3"),
        *("--direction=Age=falling", "--missing-bin=worst", "--missing-bin=Income=separate"),
        *("--unseen-bin=Job=>= 2 jobs", "--screening-level=0.05", "--min-iv=0.03"),
        *("--max-correlation=0.5", "--max-p-value=0.01", "--force=Debt,Age", "--bands=500,540"),
        *("--validate=cv", "--cv-folds=3", "--seed=7"),
    ]
    done = shell("scorecard", data, "Status ~ .", *words, "--json", "-o", file)
    card = oddsfit.scorecard(
        "Status ~ .",
        data,
        label_groups={"Home": [["owner", "parents"], ["rent", "priv"]]},
        order={"Job": ["fixed", "freelance", ">= 2 jobs", "partime"]},
        max_bins={".": 4, "Seniority": 3},
        direction={"Age": "falling"},
        missing_bin={".": "worst", "Income": "separate"},
        unseen_bin={"Job": ">= 2 jobs"},
        screening_level=0.05,
        min_iv=0.03,
        max_correlation=0.5,
        max_p_value=0.01,
        force=["Debt", "Age"],
        bands=[500, 540],
        validate="cv",
        cv_folds=3,
        seed=7,
    )
    assert json.loads(done.stdout) == card.to_dict() == oddsfit.load(file).to_dict()
    assert shell("performance", file, data).stdout == f"{card.performance(data)}\n"


def test_the_report_plots_every_variable_and_escapes_labels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["<b>", "a&b"], (3000, 15))).add_prefix("x")
    frame["y"] = ((frame == "<b>").sum(axis=1) + 2 * rng.logistic(size=3000) > 8).astype(int)
    report = oddsfit.scorecard("y ~ .", frame, validate="cv").report(frame)
    page = report.html
    assert "<b>" not in page and "Gini (cross-validated)" in page and "Approval rate" in page
    drawn = [plot.svg for name, plot in report.plots.items() if name.startswith("bins-")]
    for name in frame.columns[:-1]:
        (svg,) = [own for own in drawn if f"<title>{name}</title>" in own]
        for _, y in frame.groupby(name).y:
            assert f">{len(y)}<" in svg and f">{y.mean():.1%}<" in svg


def test_a_small_group_without_events_gets_finite_points():
    bad = np.arange(700) % 10 < 3
    frame = pd.DataFrame(
        {"bad": bad, "kind": np.where(~bad & (np.arange(700) < 50), "rare", "usual")}
    )
    card = oddsfit.scorecard("bad ~ kind", frame, force="kind")
    expected = card.predict(frame)[frame.kind == "rare"].sum()
    assert expected == pytest.approx(0.5, abs=0.05)
