"""Dates by every route and in every engine, against pandas; and validation forward in time."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from engines import assert_agrees, explaining
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import HERE, assert_same_result, field, shell, study

import oddsfit
from oddsfit import OddsfitError

TERMS = "year(at) + C(quarter(at)) + month(at) + day(at) + C(weekday(at)) + hour(at)"
FORMULA = f"y ~ {TERMS} + I(at - booked) + ns(booked, 2) + I(booked >= '1971-03-01')"


def bookings(seed=0, rows=500):
    frame, rng = study(seed, rows)[["y", "a", "g", "w", "set"]], np.random.default_rng(seed)
    booked = pd.Timestamp("1969-01-01") + pd.to_timedelta(rng.integers(0, 1500, rows), "D")
    return frame.assign(
        booked=booked, at=booked + pd.to_timedelta(rng.integers(0, 10**5, rows), "min")
    )


def days(column):
    return (column - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)


def by_pandas(frame):
    at = frame["at"].dt
    parts = {name: getattr(at, name) for name in ["year", "quarter", "month", "day", "hour"]}
    lead, booked = days(frame["at"]) - days(frame.booked), days(frame.booked)
    late = (frame.booked >= "1971-03-01").astype(float)
    return frame.assign(**parts, weekday=at.weekday + 1, lead=lead, booked=booked, late=late)


FRAME = bookings()
PLAIN = "y ~ year + C(quarter) + month + day + C(weekday) + hour + lead + ns(booked, 2) + late"
WANT = oddsfit.fit(PLAIN, by_pandas(FRAME))


def estimates(fit):
    return list(field(fit, "estimate").values())


def spelled(day, clock=" %H:%M", frame=FRAME):
    return frame.assign(
        booked=frame.booked.dt.strftime(day), at=frame["at"].dt.strftime(day + clock)
    )


SPELLINGS = {
    "iso": spelled("%Y-%m-%d", "T%H:%M:%S.%fZ"),
    "offset": spelled("%Y/%m/%d", " %H:%M-05:00"),
    "american": spelled("%-m/%-d/%Y", " %-I:%M:%S %p"),
    "european": spelled("%d.%m.%Y"),
    "named": spelled("%B %-d, %Y"),
    "sas": spelled("%d%^b%Y", ":%H:%M:%S"),
}
# Each returns the data, or writes them to the path.
ROUTES = {
    "pandas": lambda _: FRAME,
    "zoned": lambda _: FRAME.assign(at=FRAME["at"].dt.tz_localize("Asia/Tokyo")),
    "objects": lambda _: FRAME.assign(booked=FRAME.booked.dt.date),
    "polars": lambda _: pl.from_pandas(FRAME).cast({"booked": pl.Date}),
    "arrow": lambda _: pa.Table.from_pandas(FRAME),
    "strings": lambda _: SPELLINGS["american"],
    "parquet": FRAME.to_parquet,
    "csv": FRAME.to_csv,
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
    "dta": lambda path: FRAME.to_stata(path, convert_dates={"booked": "td", "at": "tc"}),
    "sav": lambda path: pyreadstat.write_sav(FRAME, str(path)),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, str(path)),
} | {f"{name}.csv": frame.to_csv for name, frame in SPELLINGS.items()}


@pytest.mark.parametrize("route", ROUTES)
def test_dates_mean_the_same_by_every_route(route, tmp_path):
    path = tmp_path / f"table.{route}"
    data = path if (found := ROUTES[route](path)) is None else found
    fit = oddsfit.fit(FORMULA, data)
    assert estimates(fit) == pytest.approx(estimates(WANT), rel=1e-6)
    assert_allclose(fit.predict(FRAME), WANT.predict(by_pandas(FRAME)), atol=1e-8)
    assert_allclose(oddsfit.fit(FORMULA, FRAME).predict(data), fit.predict(FRAME), atol=1e-8)


@pytest.mark.parametrize("terms", ["booked", "I(booked)", "."])
def test_a_bare_date_is_a_trend_in_days(terms):
    fit = oddsfit.fit(f"y ~ {terms}", FRAME[["y", "booked"]])
    assert estimates(fit) == pytest.approx(estimates(oddsfit.fit("y ~ booked", by_pandas(FRAME))))


def test_a_few_dates_are_levels_and_so_are_seasons_and_any_that_are_asked_for():
    weeks = pd.date_range("2024-01-01", periods=13, freq="7D")
    seasons = [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2015)]
    for term, levels in [("x", weeks[:12]), ("C(x)", weeks), ("x", seasons)]:
        fit = oddsfit.fit(f"y ~ {term}", FRAME.assign(x=np.resize(levels, 500)))
        assert len(estimates(fit)) == len(levels)


def test_a_model_that_does_not_know_its_levels_for_dates_still_predicts(tmp_path):
    frame = FRAME.assign(x=np.resize(pd.date_range("2024-01-01", periods=20), 500))
    oddsfit.fit("y ~ C(x)", frame).save(path := tmp_path / "model.json")
    model = json.loads(path.read_text())
    del model["schema"]["x"]["dates"], model["encoding"]["variables"][0]["kind"]["factor"]["pooled"]
    model["spec"]["formula"] = "y ~ x"
    path.write_text(json.dumps(model))
    assert_allclose(oddsfit.load(path).predict(frame), frame.groupby("x").y.transform("mean"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (FRAME.booked.dt.strftime("01/%m/%Y"), r"row 1 .*day or its month first.*date_order"),
        (FRAME.booked.dt.strftime("%d/%m/%y"), r"row 1 .*no year of four digits.*date_order"),
        (["soon", *FRAME.booked[1:].astype(str)], r"row 1 .*`soon`, but a date is needed"),
        (["2023-02-29", *FRAME.booked[1:].astype(str)], "`2023-02-29`, which is no day"),
        (["01/31/1970", *SPELLINGS["european"].booked[1:]], "`01/31/1970`.*the day first"),
    ],
)
@pytest.mark.parametrize("term", ["x", "month(x)"])
def test_a_date_that_cannot_be_read_is_refused_with_its_cause(term, column, message):
    with pytest.raises(OddsfitError, match=message):
        oddsfit.fit(f"y ~ {term}", FRAME.assign(x=column))


def test_a_number_is_no_date():
    with pytest.raises(OddsfitError, match="a date is needed"):
        oddsfit.fit("y ~ month(w)", FRAME)
    with pytest.raises(OddsfitError, match="`19700105`, but a date is needed"):
        oddsfit.fit("y ~ booked", FRAME).predict({"booked": [19700105]})


def test_the_order_of_a_dates_parts_is_saved():
    fit = oddsfit.fit("y ~ booked", SPELLINGS["european"])
    assert fit.predict({"booked": ["01.02.1970"]}) == fit.predict({"booked": ["1970-02-01"]})
    american = fit.predict({"booked": ["2/1/70"]}, date_order="mdy")
    assert american == fit.predict({"booked": ["1970-02-01"]})


def with_gaps(frame):
    return frame.assign(
        at=frame["at"].where(frame.index % 7 > 0), booked=frame.booked.where(frame.index % 5 > 0)
    )


def test_the_parts_and_the_differences_of_dates_are_filled_and_not_the_dates():
    frame = with_gaps(FRAME)
    fit = oddsfit.fit("y ~ C(weekday(at)) + I(at - booked)", frame, on_missing="fill")
    rows = by_pandas(frame)
    typical = {"weekday": rows.weekday.quantile(interpolation="lower"), "lead": rows.lead.median()}
    rows = rows.fillna(typical).assign(no_at=frame["at"].isna(), no_booked=frame.booked.isna())
    want = oddsfit.fit("y ~ C(weekday) + lead + no_at + no_booked", rows)
    assert estimates(fit) == pytest.approx(estimates(want))


@pytest.mark.parametrize("options", [{"on_missing": "drop"}, {"on_missing": "fill"}], ids=str)
def test_dates_in_parts_give_the_same_fit(options, tmp_path):
    # The first parts have only a few dates of `week`, and the last have none of `booked`.
    frame = with_gaps(bookings(1, 3000)).sort_values("booked")
    frame["week"] = pd.Timestamp("2020-01-06") + pd.to_timedelta(np.arange(3000) // 100, "W")
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    fits = [
        oddsfit.fit(f"{FORMULA} + week", path, memory=memory, **options)
        for memory in (None, "100K")
    ]
    assert_same_result(*(fit.to_dict() for fit in fits))
    assert "week" in field(fits[1], "estimate")


def test_the_parts_of_a_date_have_effects_of_their_own():
    fit = oddsfit.fit("y ~ C(weekday(at)) + hour(at) + booked", FRAME)
    plain = by_pandas(FRAME)
    want = oddsfit.fit("y ~ C(weekday) + hour + booked", plain).effects(plain)["effects"]
    for own, other in zip(fit.effects(FRAME)["effects"], want, strict=True):
        assert_same_result(own | {"name": own["name"].replace("(at)", "")}, other)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_engine_reads_dates_as_text(engine, spelling):
    frame = with_gaps(SPELLINGS[spelling])
    fit = oddsfit.fit(FORMULA, frame, on_missing="fill")
    assert_agrees(engine, fit, pd.concat([frame[:60], SPELLINGS["iso"][:9]], ignore_index=True))


@pytest.mark.parametrize(
    ("day", "order"),
    [
        ("%d/%m/%y", "dmy"),
        ("%y-%m-%d", "ymd"),
        ("%d-%b-%y", "dmy"),
        ("%b-%Y", None),
        ("%Y-%m", None),
    ],
)
def test_an_engine_reads_short_dates(engine, day, order):
    frame = FRAME.assign(booked=(FRAME.booked + pd.DateOffset(years=29)).dt.strftime(day))
    fit = oddsfit.fit("y ~ booked", frame, date_order=order)
    want = oddsfit.fit("y ~ x", frame.assign(x=days(pd.to_datetime(frame.booked, format=day))))
    assert estimates(fit) == pytest.approx(estimates(want))
    assert_agrees(engine, fit, frame[:40])


def test_an_engine_knows_the_calendar_in_typed_columns(engine):
    edges = [
        "1900-02-28 23:59:59.5",
        "1900-03-01",
        "2000-02-29 12:00",
        "2100-03-01",
        "1969-12-31 01:00",
    ]
    at = pd.Series([*map(pd.Timestamp, edges), *FRAME["at"][:30], pd.NaT])
    new = pd.DataFrame({"at": at, "booked": (at - pd.Timedelta(days=40)).dt.date})
    assert_agrees(
        engine, oddsfit.fit(f"y ~ {TERMS} + I(at - booked)", FRAME, on_missing="fill"), new
    )


def test_an_engine_gives_no_score_to_what_is_no_date(engine):
    fit = oddsfit.fit("y ~ booked", FRAME, on_missing="fill", missing=["9999-12-31"])
    texts = ["soon", "2023-02-29", "01/02/2024", "2024-13-01", "19700105", "NA", "9999-12-31"]
    found = engine(fit, pd.DataFrame({"booked": texts})).probability.to_numpy(
        float, na_value=np.nan
    )
    assert_allclose(found, [np.nan] * 5 + [*fit.predict({"booked": [None]})] * 2)


def test_postgresql_may_have_any_date_style(postgres):
    fit = oddsfit.fit("y ~ booked", FRAME)
    with postgres.transaction(force_rollback=True):
        postgres.execute("SET LOCAL DateStyle = 'German'")
        postgres.execute("CREATE TABLE styled AS SELECT DATE '1970-02-01' AS booked")
        found = postgres.execute(fit.to_sql("postgres", table="styled")).fetchone()[0]
    assert found == pytest.approx(fit.predict({"booked": ["1970-02-01"]})[0], abs=1e-9)


@pytest.mark.parametrize("time", ["booked", "number"])
def test_each_period_is_predicted_by_a_fit_to_the_earlier_rows(time):
    frame = SPELLINGS["american"].assign(
        number=days(FRAME.booked), a=FRAME.a.where(FRAME.index % 6 > 0)
    )
    formula, options = "y ~ ns(a, 2) + g", {"on_missing": "fill", "weights": "w"}
    fit = oddsfit.fit(
        formula, frame, validate="forward", time=time, cv_folds=3, recall=0.8, **options
    )
    found, chances = fit.to_dict()["validation"], pd.Series(np.nan, frame.index)
    for period in found["periods"]:
        start, end = (
            float(t) if time == "number" else days(pd.Timestamp(t))
            for t in (period["from"], period["to"])
        )
        past, own = frame[frame.number < start], frame[frame.number.between(start, end)]
        chances[own.index] = oddsfit.fit(formula, past, **options).predict(own)
        assert (period["n_fitted"], period["n"]) == (past.w.sum(), own.w.sum())
        assert period["n"] == pytest.approx(frame.w.sum() / 4, rel=0.05)
        assert period["auc"] == pytest.approx(
            roc_auc_score(own.y, chances[own.index], sample_weight=own.w)
        )
    rows = frame.assign(p=chances).dropna(subset="p")
    assert (found["method"], found["resamples"]) == ("forward", 3)
    assert (
        found["out_of_fold"]["n"] == rows.w.sum() == frame.w.sum() - found["periods"][0]["n_fitted"]
    )
    assert found["out_of_fold"]["auc"] == pytest.approx(
        roc_auc_score(rows.y, rows.p, sample_weight=rows.w)
    )
    events = rows[rows.y == 1].sort_values("p", ascending=False)
    last = events.p[events.w.cumsum() >= 0.8 * events.w.sum()].iloc[0]
    below = rows.p[(rows.p < last) & (rows.w > 0)].max()
    assert fit.to_dict()["threshold"] == pytest.approx((last + below) / 2)


def test_the_time_is_no_term_and_a_row_without_one_is_still_fitted():
    frame = with_gaps(FRAME)[["y", "a", "booked"]]
    with pytest.warns(Warning, match="left out 100 rows without `booked`"):
        fit = oddsfit.fit("y ~ .", frame, validate="forward", time="booked")
    assert field(fit, "estimate") == field(oddsfit.fit("y ~ a", frame), "estimate")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validate": "forward"}, "needs `time"),
        ({"time": "booked"}, "goes with"),
        ({"validate": "forward", "time": "g"}, "takes dates or numbers"),
        ({"validate": "forward", "time": "one"}, "fewer than two"),
        ({"validate": "forward", "time": "sorted"}, "cannot predict 1 to 1"),
    ],
)
def test_what_cannot_go_forward_is_refused(options, message):
    with pytest.raises(OddsfitError, match=message):
        oddsfit.fit("y ~ a", FRAME.assign(one=1, sorted=FRAME.y), **options)


def test_the_shell_and_the_report_go_forward(tmp_path):
    spelled("%d/%m/%y").to_csv(data := tmp_path / "d.csv", index=False)
    options = ["--validate", "forward", "--time", "at", "--date-order", "dmy"]
    done = shell(
        "fit", data, "y ~ log(w) + a + hour(at)", *options, "--report", tmp_path / "r.html"
    )
    assert "Forward in time (5 periods)" in done.stdout, done.stderr
    assert "5 successive periods" in (tmp_path / "r.html").read_text("utf-8")


@pytest.fixture(scope="module")
def strikes():
    """The guide's model, and the later years."""
    folder = HERE.parent / "examples" / "data"
    formula = (
        "I(!is.na(effect)) ~ log1p(height) + ns(speed, 3) + C(ac_mass) + phase_of_flt + species"
        " + operator + I(birds_struck != '1') + C(quarter(date)) + date"
    )
    past, later = (folder / f"strikes-{years}.csv.gz" for years in ("1990-1996", "1997-1999"))
    assert set(pd.read_csv(later).species) - set(pd.read_csv(past).species)
    return oddsfit.fit(formula, past, on_missing="fill", min_level_count=100), later


def test_every_engine_scores_every_later_wildlife_strike(engine, strikes):
    fit, later = strikes
    assert_allclose(fit.predict(later), assert_agrees(engine, fit, pd.read_csv(later)), atol=1e-12)


def test_every_engine_gives_the_same_reasons_for_every_later_strike(engine, strikes):
    fit, later = strikes
    got, want = engine(explaining(fit), pd.read_csv(later)), pd.DataFrame(fit.explain(later))
    assert_allclose(got.filter(like="part_").astype(float), want.filter(like="part_"), atol=1e-9)
    assert want.reason_1.nunique() > 5
    for reason in ("reason_1", "reason_2", "reason_3"):
        assert got[reason].fillna("").tolist() == want[reason].fillna("").tolist()
