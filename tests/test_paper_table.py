"""A paper's table: its figures, and its text in every format."""

import csv
import io
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import HERE, needs, read, shell, study

import oddsfit

pytestmark = pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
BIRTHS = HERE.parent / "examples" / "data" / "birthwt.sav"
AWKWARD = ["=1+1", "<b>&amp;", r"\input{x} 50% #1_a", "[1] *a* | -- ~^$", "흡연 ≥ 1"]


def rows_of(table, term):
    (variable,) = (own for own in table["variables"] if own["term"] == term)
    return variable, {row["level"]: row for row in variable["rows"]}


def awkward():
    frame = study(2, 300).assign(g=np.resize(AWKWARD, 300))
    return oddsfit.table(
        oddsfit.fit("y ~ a + g", frame), frame, labels={"a": AWKWARD[2]}, title=AWKWARD[1]
    )


def test_a_crude_odds_ratio_is_the_cross_product_in_the_models_own_rows():
    frame = read("birthwt").assign(age=lambda own: own.age.mask(own.index % 7 == 0))
    fit = oddsfit.fit("low ~ age + race + ptl", frame, per={"age": 10})
    table, counts = oddsfit.table(fit, frame), pd.crosstab(frame.dropna().race, frame.dropna().low)
    variable, rows = rows_of(table, "race")
    odds = counts[1] / counts[0]
    assert [own["kind"] for own in rows["black"]["cells"]] == ["reference"] * 2
    assert rows["white"]["counts"] == {"n": counts.loc["white"].sum(), "events": counts[1]["white"]}
    crude, adjusted = rows["white"]["cells"]
    assert crude["estimate"] == pytest.approx(odds["white"] / odds["black"])
    assert adjusted["ci"] == pytest.approx(fit.odds_ratio_conf_int["race[white]"])
    assert variable["p_values"][1] == pytest.approx(fit.wald_tests()["tests"][1]["p_value"])
    assert rows_of(table, "age")[0]["label"] == "age (per 10)"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y", {"weights": "w", "lr_tests": True}),
        ("y", {"sampling_weights": "w", "cluster": "set", "subset": "a > -1"}),
        ("y", {"method": "firth", "link": "probit"}),
        ("y", {"cluster": "set", "correlation": "exchangeable"}),
        ("y", {"family": "conditional", "strata": "set"}),
        ("y", {"absorb": "ward"}),
        ("grade", {"family": "ordinal", "nominal": "g"}),
        ("grade", {"family": "multinomial"}),
        ("grade", {"family": "one-vs-rest"}),
    ],
)
def test_a_crude_column_is_the_table_of_that_term_alone(formula, options):
    frame = study(5, 400).assign(ward=np.arange(400) // 40)
    whole = oddsfit.table(oddsfit.fit(f"{formula} ~ a + ns(b, 2) + g", frame, **options), frame)
    alone = oddsfit.table(oddsfit.fit(f"{formula} ~ g", frame, **options), frame)
    (own, rows), (other, wanted), width = (
        rows_of(whole, "g"),
        rows_of(alone, "g"),
        len(alone["columns"]),
    )
    assert own["p_values"][:width] == pytest.approx(other["p_values"])
    for level, row in wanted.items():
        estimates = [
            [cell.get("estimate") for cell in each["cells"][:width]] for each in (rows[level], row)
        ]
        assert estimates[0] == pytest.approx(estimates[1])
        assert rows[level]["counts"] == row["counts"]
    assert len(rows_of(whole, "ns(b, 2)")[1]) == (5 if whole["odds_ratios"] else 0)


def test_several_models_stand_side_by_side():
    terms = {"Small": "smoke", "Large": "smoke * ht + s(lwt)", "Mixed": "smoke + (1 | race)"}
    table = oddsfit.table(
        {name: oddsfit.fit(f"low ~ {own}", BIRTHS) for name, own in terms.items()}, BIRTHS, digits=3
    )
    assert table["columns"] == [*terms]
    assert [own is None for own in rows_of(table, "ht")[1]["Yes"]["cells"]] == [True, False, True]
    assert "Smoked in pregnancy \N{MULTIPLICATION SIGN} History of hypertension" in str(table)
    assert "2.022 (1.081\N{EN DASH}3.783)" in str(table)


def test_counts_of_an_imputed_fit_add_up_to_all_rows():
    frame = study(5, 300).assign(g=lambda own: own.g.mask(own.index % 9 == 0))
    table = oddsfit.table(oddsfit.fit("y ~ a + g", frame, impute=3), frame)
    assert sum(row["counts"]["n"] for row in rows_of(table, "g")[1].values()) == pytest.approx(300)


def test_other_rows_than_the_fitted_ones_are_refused():
    with pytest.raises(oddsfit.OddsfitError, match="fitted to 189 rows, and these 150"):
        oddsfit.table(oddsfit.fit("low ~ age", read("birthwt")), read("birthwt")[:150])


def test_text_stays_text(tmp_path):
    table = awkward()
    table.save(tmp_path / "table.docx")
    document = ElementTree.fromstring(
        zipfile.ZipFile(tmp_path / "table.docx").read("word/document.xml")
    )
    body = (
        table.to_html()
        .partition("</style>")[2]
        .replace("<br>", "")
        .removesuffix("</body></html>\n")
    )
    for tree in (document, ElementTree.fromstring(table.plot.svg), ElementTree.fromstring(body)):
        assert set(AWKWARD) <= set(tree.itertext())
    levels = {row["level"] for row in csv.DictReader(io.StringIO(table.to_csv()))}
    assert levels == {"", "'=1+1", *AWKWARD[1:]}
    assert r"\[1\] \*a\* \| -- \~^\$" in table.to_markdown()


def test_the_latex_compiles_to_the_same_text(tmp_path):
    frame = study(2, 300).assign(g=np.resize(AWKWARD[:4], 300))
    oddsfit.table(oddsfit.fit("y ~ a + g", frame), frame).save(tmp_path / "table.tex")
    call = [needs(shutil.which("pdflatex"), "pdfLaTeX"), "-halt-on-error", "table.tex"]
    subprocess.run(call, cwd=tmp_path, check=True, capture_output=True)
    call = [needs(shutil.which("pdftotext"), "Poppler"), "-layout", tmp_path / "table.pdf", "-"]
    text = "".join(
        subprocess.run(call, check=True, capture_output=True, encoding="utf-8").stdout.split()
    )
    assert [own for own in AWKWARD[:3] if own.replace(" ", "") not in text] == []
    assert r"\usepackage{kotex}" in awkward().to_latex()


def test_the_shell_writes_the_same_files(tmp_path):
    fit, model = oddsfit.fit("low ~ age + race", BIRTHS), tmp_path / "model.json"
    fit.save(model)
    table = oddsfit.table(fit, BIRTHS)
    done = shell("table", model, BIRTHS, "-o", tmp_path / "t.tex", "-o", tmp_path / "t.svg")
    assert done.stdout == f"{table}\n"
    assert (tmp_path / "t.tex").read_text("utf-8") == table.to_latex()
    assert (tmp_path / "t.svg").read_text("utf-8") == table.plot.svg
    assert "Model 2" in shell("table", model, model, "--to", "markdown").stdout
    assert shell("table", model, "-o", tmp_path / "t.pdf").returncode == 2


def test_a_report_fits_its_study():
    frame = read("birthwt")[["low", "age", "race"]]
    named, dotted = (
        oddsfit.fit(f"low ~ {own}", frame).report(frame) for own in ("age + race", ".")
    )
    assert [*named.plots][:3] == ["table-forest", "risks-1", "risks-2"]
    assert "thresholds" in dotted.plots.keys() - named.plots.keys()
    assert "on <i>age</i> and <i>race</i> was fitted" in dotted.html
    assert "thresholds" in oddsfit.fit("low ~ age", frame, study="prediction").report(frame).plots


def test_a_filled_curve_has_its_odds_ratios_and_its_gaps_their_own_counts():
    frame = read("birthwt").assign(lwt=lambda own: own.lwt.mask(own.index % 7 == 0))
    fit = oddsfit.fit("low ~ ns(lwt, 3) + smoke", frame, on_missing="fill")
    curve, *others = oddsfit.table(fit, frame)["variables"]
    ends = [row["level"] for row in curve["rows"]][::2][:2]
    rows = pd.DataFrame({"lwt": [float(own.split()[0]) for own in ends], "smoke": "no"})
    risks = np.ravel(fit.predict(rows))
    odds = risks / (1 - risks)
    assert curve["rows"][0]["cells"][1]["estimate"] == pytest.approx(odds[0] / odds[1])
    (gaps,) = (own for own in others if "lwt" in own["term"])
    assert gaps["rows"][1]["counts"] == {"n": 27, "events": frame.low[frame.lwt.isna()].sum()}


def test_a_crude_fit_keeps_only_its_own_terms_prior():
    frame = study(2, 300)
    fit = oddsfit.fit("y ~ a + b", frame, method="bayes", prior_scale={"a": 1e-3})
    table = oddsfit.table(fit, frame)
    a, b = (rows_of(table, term)[1][None]["cells"][0]["estimate"] for term in "ab")
    assert a == pytest.approx(1, abs=1e-3)
    assert np.log(b) == pytest.approx(oddsfit.fit("y ~ b", frame).coef["b"], rel=0.1)
