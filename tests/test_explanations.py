"""Each term's part of the linear predictor, against its closed form and on real engines."""

import io
import json
import pickle
import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from engines import explaining
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax
from scipy.stats import norm
from support import HERE, PARTED, awkward, read, shell, study

import oddsfit

FRAME, NEW = study(0, 400), study(1, 60)
TERMS = ["a", "b", "g"]


def explained(fit, rows, **options):
    return pd.DataFrame(fit.explain(rows, **options))


def by_term(coef, rows, prefix=""):
    """Each of `TERMS` times its coefficients, from the printed estimates."""
    level = rows.g.map(lambda level: coef.get(f"{prefix}g[{level}]", 0.0))
    numbers = {name: coef[prefix + name] * rows[name] for name in "ab"}
    return pd.DataFrame(numbers | {"g": level})


def against_average(fit, rows, fitted=FRAME, weights=None, prefix=""):
    coef = dict(zip(fit.terms, np.asarray(fit.coef), strict=True))
    average = np.average(by_term(coef, fitted, prefix), axis=0, weights=weights)
    return by_term(coef, rows, prefix) - average


def ranked(parts, count=3):
    def of_row(row):
        names = [name for name in row.sort_values(ascending=False).index if row[name] > 0]
        return [*names, *[""] * count][:count]

    return [of_row(row) for _, row in parts.iterrows()]


def reasons(result, ending=""):
    return result.filter(regex=rf"^reason_\d+{ending}$").fillna("").to_numpy().tolist()


def parts_of(result, prefix=""):
    return result[[f"part_{prefix}{term}" for term in TERMS]]


@pytest.mark.parametrize(
    ("outcome", "options", "weights"),
    [
        ("y", {}, None),
        ("y", {"weights": "w"}, FRAME.w),
        ("y", {"sampling_weights": "w"}, FRAME.w),
        ("cbind(w, grade)", {}, FRAME.w + FRAME.grade),
        ("y", {"prevalence": 0.02}, None),
        ("y", {"penalty": 0.01}, None),
        ("y", {"method": "firth", "correction": "flic"}, None),
    ],
)
def test_a_part_is_the_coefficient_times_the_distance_from_the_mean(outcome, options, weights):
    fit = oddsfit.fit(f"{outcome} ~ a + b + g", FRAME, **options)
    result, want = explained(fit, NEW), against_average(fit, NEW, weights=weights)
    assert_allclose(parts_of(result), want, atol=1e-12)
    assert_allclose(result.base_value, np.average(logit(fit.predict(FRAME)), weights=weights))
    assert_allclose(result.linear_predictor, logit(fit.predict(NEW)), atol=1e-12)
    assert reasons(result) == ranked(want)


def test_an_additive_models_parts_are_its_shapley_values():
    fit, terms = oddsfit.fit("y ~ ns(a, 3) + log(b) + g", FRAME), ["ns(a, 3)", "log(b)", "g"]

    def worth(known):
        return logit(fit.predict(FRAME.assign(**NEW.iloc[0][list(known)]))).mean()

    gains = {name: [] for name in TERMS}
    for order in permutations(TERMS):
        for at, name in enumerate(order):
            gains[name].append(worth(order[: at + 1]) - worth(order[:at]))
    found = explained(fit, NEW).iloc[0][[f"part_{term}" for term in terms]].to_numpy(float)
    assert_allclose(found, [np.mean(gains[name]) for name in TERMS], atol=1e-12)


def test_the_average_is_of_every_fitted_row_and_of_no_other():
    frame = study(2, 30_000)
    frame.loc[frame.b > 2, "a"] = np.nan
    for rows in (frame, frame.dropna()):
        fit = oddsfit.fit("y ~ a + b + g", rows)
        want = against_average(fit, NEW, frame.dropna())
        assert_allclose(parts_of(explained(fit, NEW)), want, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "options", "link"),
    [
        ("y ~ ns(a, 3) * g + poly(b, 2) + C(w):b + offset(sqrt(b))", {}, logit),
        ("y ~ 0 + g + scale(a) + I(b > 1)", {"offset": "b", "link": "probit"}, norm.ppf),
        ("y ~ a + I(2 * a) + cut(b, 3)", {}, logit),
        ("y ~ a + text(g) + text(note)", {"penalty": 0.01}, logit),
        ("y ~ (a + b + g + w)^2", {"penalty": 0.03, "l1_ratio": 1}, logit),
        ("y ~ 1", {}, logit),
    ],
)
@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_parts_add_up_and_average_zero(formula, options, link):
    frame = FRAME.assign(note=np.where(FRAME.grade > 1, "late fee", "paid fee"))
    fit = oddsfit.fit(formula, frame, **options)
    result = explained(fit, frame)
    parts = result.filter(like="part_")
    assert_allclose(result.base_value + parts.sum(axis=1), link(fit.predict(frame)), atol=1e-9)
    assert_allclose(parts.mean(), 0, atol=1e-12)


def test_words_and_offsets_have_their_own_parts():
    frame = FRAME.assign(note=np.where(FRAME.grade > 1, "late fee", "paid"))
    fit = oddsfit.fit("y ~ text(g) + text(note) + offset(b)", frame, penalty=0.01)
    result, coef = explained(fit, frame), fit.coef
    words = frame.note.map(lambda note: sum(coef[f"text(note)[{w}]"] for w in note.split()))
    assert_allclose(result["part_text(note)"], words - words.mean(), atol=1e-12)
    assert_allclose(result["part_offset(b)"], frame.b - frame.b.mean(), atol=1e-12)


def test_an_ordinal_explanation_goes_with_the_printed_cut_points():
    fit = oddsfit.fit("grade ~ a + b + g", FRAME, family="ordinal")
    result = explained(fit, NEW)
    assert_allclose(parts_of(result), against_average(fit, NEW), atol=1e-12)
    assert_allclose(expit(fit.coef["0|1"] - result.linear_predictor), fit.predict(NEW)[:, 0])


def test_a_multinomial_rows_reasons_are_for_its_label_whatever_the_baseline():
    fits = [
        oddsfit.fit("grade ~ a + b + g", FRAME, family="multinomial", baseline=k) for k in (0, 2)
    ]
    fit, result = fits[1], explained(fits[1], NEW)
    parts = [against_average(fit, NEW, prefix=f"{k}/") for k in (0, 1, 3)]
    assert_allclose(parts_of(result, "3/"), parts[2], atol=1e-12)
    eta = result.assign(linear_predictor_2=0.0)[[f"linear_predictor_{k}" for k in range(4)]]
    assert_allclose(softmax(eta, axis=1), fit.predict(NEW))
    parts.insert(2, 0 * parts[0])
    own = [(parts[int(k)] - sum(parts) / 4).loc[row] for row, k in result.label.items()]
    assert reasons(result) == ranked(pd.DataFrame(own)) == reasons(explained(fits[0], NEW))


def test_each_label_is_explained_as_its_own_binary_model_is():
    frame = FRAME.assign(z=(FRAME.grade > 1).astype(int))
    both = explained(oddsfit.fit("cbind(y, z) ~ a + b + g", frame, family="multilabel"), NEW)
    alone = explained(oddsfit.fit("z ~ a + b + g", frame), NEW)
    assert_allclose(parts_of(both, "z/"), parts_of(alone), atol=1e-9)
    assert reasons(both, "_z") == reasons(alone)


def test_a_conditional_row_is_compared_with_its_stratum():
    fit = oddsfit.fit("y ~ a + b + g", FRAME, family="conditional", strata="set")
    result, raw = explained(fit, NEW), against_average(fit, NEW)
    assert_allclose(parts_of(result), raw - raw.groupby(NEW["set"]).transform("mean"), atol=1e-12)
    shares = softmax(result.linear_predictor.to_numpy().reshape(-1, 5), axis=1)
    assert_allclose(shares.ravel(), fit.predict(NEW))


def test_a_row_without_a_prediction_has_no_explanation():
    fit, new = oddsfit.fit("y ~ a + b + g", FRAME), NEW[:3].copy()
    new.loc[0, "a"], new.loc[1, "g"] = np.nan, "new"
    with pytest.warns(oddsfit.OddsfitWarning):
        result = explained(fit, new)
    assert result[:2].isna().all(axis=None)
    assert_allclose(parts_of(result)[2:], against_average(fit, new[2:]))
    assert explained(fit, new[1:], unseen="average").part_g[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("formula", "options"), PARTED.values(), ids=PARTED)
@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_a_fit_out_of_core_keeps_the_same_of_its_rows(tmp_path, formula, options):
    frame, file = awkward(), tmp_path / "rows.csv"
    frame.to_csv(file, index=False)
    whole, parted = (oddsfit.fit(formula, file, memory=m, **options) for m in ("1G", "100K"))
    if options.get("method") == "mle":
        with pytest.raises(oddsfit.OddsfitError, match=r"no finite estimate.*firth"):
            parted.explain(file)
    else:
        columns = [explained(fit, file).select_dtypes("number") for fit in (whole, parted)]
        assert_allclose(*columns, rtol=1e-6, atol=1e-6)
    shifts = [fit.stability(frame[::2])["variables"] for fit in (whole, parted)]
    for own, other in zip(*shifts, strict=True):
        assert (own["bins"], own["psi"]) == (other["bins"], pytest.approx(other["psi"]))


EXPORTED = {
    "binary": ("y ~ ns(a, 3) + b * g + C(w) + offset(sqrt(b))", {}),
    "lasso": ("y ~ (a + b + g)^2", {"penalty": 0.02, "l1_ratio": 1}),
    "aliased": ("y ~ a + I(2 * a) + g", {"link": "probit"}),
    "multinomial": ("grade ~ a + b + g", {"family": "multinomial", "baseline": 2}),
    "symmetric": ("grade ~ a + g", {"family": "multinomial", "penalty": 0.01}),
    "one-vs-rest": ("grade ~ a + b + g", {"family": "one-vs-rest"}),
    "multilabel": ("cbind(y, I(grade > 1)) ~ a + g", {"family": "multilabel"}),
    "ordinal": ("grade ~ a + g", {"family": "ordinal"}),
}


@pytest.mark.parametrize(("formula", "options"), EXPORTED.values(), ids=EXPORTED)
@pytest.mark.parametrize("unseen", ["blank", "average"])
@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_an_engine_explains_as_the_model_does(engine, formula, options, unseen):
    fit, new = oddsfit.fit(formula, FRAME, **options), NEW.copy()
    new.loc[0, "a"], new.loc[1:9, "g"] = np.nan, "new"
    got = engine(explaining(fit, unseen=unseen, reasons=4), new)
    want = explained(fit, new, unseen=unseen, reasons=4)
    numbers = want.select_dtypes("number")
    assert_allclose(got[numbers.columns].to_numpy(float, na_value=np.nan), numbers, atol=1e-9)
    assert reasons(got, ".*") == reasons(want, ".*")


def test_rounding_decides_neither_a_tie_nor_a_reason(engine):
    grid = [(u, v) for u in (0.1, 0.2, 0.3) for v in (0.1, 0.2, 0.3)]
    frame = pd.DataFrame(grid, columns=["u", "v"]).eval("yes = 10 * (u + v)").eval("no = 8 - yes")
    fit = oddsfit.fit("cbind(yes, no) ~ u + v", frame)
    want = [
        [*[name for name in "uv" if row[name] == 0.3], "", "", ""][:3]
        for _, row in frame.iterrows()
    ]
    assert reasons(explained(fit, frame)) == reasons(engine(explaining(fit), frame)) == want


def test_the_shell_explains_a_saved_model(tmp_path):
    fit, model, data = oddsfit.fit("y ~ a + b + g", FRAME), tmp_path / "m.json", tmp_path / "n.csv"
    fit.save(model)
    NEW.to_csv(data, index=False)
    call = ["predict", model, data, "--explain", "--reasons", 2]
    got = pd.read_csv(io.StringIO(shell(*call, "--keep", "w", "--interval").stdout))
    want = against_average(fit, NEW)
    assert_allclose(parts_of(got), want, atol=1e-12)
    assert reasons(got) == ranked(want, 2)
    assert_allclose(got.lower, fit.predict_interval(NEW)["lower"])
    assert_allclose(json.loads(shell(*call, "--json").stdout)["part_a"], want.a, atol=1e-12)
    assert shell("export", model, "--to", "sql", "--explain").stdout == fit.to_sql(explain=True)
    assert explained(pickle.loads(pickle.dumps(fit)), NEW).equals(explained(fit, NEW))


def test_what_cannot_be_explained_says_why():
    old = oddsfit.load(HERE / "models" / "v1" / "binary.json")
    for attempt in (lambda: old.explain(read("birthwt")), lambda: old.to_sql(explain=True)):
        with pytest.raises(oddsfit.OddsfitError, match=r"earlier oddsfit; fit it again"):
            attempt()
    refused = shell("predict", HERE / "models" / "v2" / "online.json", "-", "--explain", input="")
    assert (refused.returncode, "only a fit or a scorecard" in refused.stderr) == (2, True)
    with pytest.raises(oddsfit.OddsfitError, match="explain=True"):
        oddsfit.fit("y ~ a", FRAME).to_sql(reasons=2)


def texts(plot):
    return re.findall(r">([^<>]+)</text>", plot.svg)


def test_the_report_ranks_terms_and_plots_numbers_in_any_unit_alike():
    frame = FRAME.assign(b=FRAME.b * 1e5, flag=FRAME.w % 2)
    fit = oddsfit.fit("y ~ b + g + a + flag", frame, study="prediction")
    plots = fit.report().plots
    sizes = against_average(fit, frame, frame).abs().mean().sort_values(ascending=False)
    ranking = texts(plots["importance"])
    assert [text for text in ranking if text in TERMS] == list(sizes.index)
    assert float(ranking[ranking.index("b") + 1]) == pytest.approx(sizes.b, abs=0.005)
    forest, deviation = texts(plots["forest"]), frame.b.std(ddof=0)
    figure = forest[forest.index(f"b (SD {deviation:.0f})") + 1]
    assert float(figure) == pytest.approx(np.exp(fit.coef["b"] * deviation), abs=0.0005)
    assert "flag" in forest
