"""The report, in a real browser."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import DATA, read, shell, study, values

import oddsfit

HOSTILE = "<img src=//x onerror=\"console.error('ran')\"></svg>&amp;"
FRAME = study(0, 300).assign(z=lambda frame: (frame.grade > 1).astype(int))
FRAME["g"] = FRAME.g.replace("q", HOSTILE)
MODELS = {
    "binary": ("y ~ ns(a, 3) + b * g", {"validate": "cv", "cost_miss": 3}),
    "separated": ("z ~ I(grade > 2) + g", {}),
    "limit": ("z ~ I(grade > 2) + g", {"method": "mle"}),
    "lasso": ("y ~ (a + b + g)^2", {"penalty": "cv", "l1_ratio": 1}),
    "multinomial": ("g ~ a + y", {"family": "multinomial"}),
    "one-vs-rest": ("g ~ a", {"family": "one-vs-rest"}),
    "multilabel": ("cbind(y, z) ~ a + g", {"family": "multilabel"}),
    "ordinal": ("grade ~ a + g", {"family": "ordinal", "validate": "bootstrap", "resamples": 20}),
    "conditional": ("y ~ a + g", {"family": "conditional", "strata": "set"}),
}


@pytest.mark.filterwarnings("ignore::oddsfit.SeparationWarning")
@pytest.mark.parametrize(("formula", "options"), MODELS.values(), ids=MODELS)
def test_every_family_has_a_quiet_page_that_fits_a_phone(browser, tmp_path, formula, options):
    file, page = tmp_path / "report.html", browser.new_page(viewport={"width": 360, "height": 700})
    fit = oddsfit.fit(formula, FRAME, report=file, **options)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(file.as_uri(), wait_until="networkidle")
    assert (requests, complaints) == ([file.as_uri()], [])
    assert page.locator("img, script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert HOSTILE in page.text_content("body")
    assert {"Summary", "Methods"} <= set(page.locator("h2").all_text_contents())
    plots = fit.report(FRAME).plots
    assert page.locator("figure svg").count() >= len(plots) > 0
    assert all(ElementTree.fromstring(plot.svg).tag.endswith("svg") for plot in plots.values())


def test_warnings_come_first():
    with pytest.warns(oddsfit.SeparationWarning):
        page = oddsfit.fit("HG ~ NV + PI + EH", read("endometrial")).report().html
    assert page.index("separation") < page.index("<h2>Summary") < page.index("<table")


def test_its_size_does_not_grow_with_the_rows():
    small, large = (
        len(oddsfit.fit("y ~ ns(a, 3) + g", frame).report(frame).html)
        for frame in (study(0, 3_000), study(0, 100_000))
    )
    assert large < 1.2 * small


def test_the_shell_writes_each_plot(tmp_path):
    data, model = DATA / "birthwt.csv", tmp_path / "model.json"
    shell("fit", data, "low ~ ns(age, 2) + race", "-o", model, "--report", tmp_path / "first.html")
    shell("report", model, data, "-o", tmp_path / "again.html", "--plots", tmp_path / "plots")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "again.html").read_bytes()
    written = {file.stem for file in (tmp_path / "plots").iterdir()}
    assert written == set(oddsfit.load(model).report(data).plots)
    assert {"forest", "roc", "precision-recall", "calibration", "influence"} <= written


def test_the_table_comes_as_csv_markdown_and_a_frame():
    fit = oddsfit.fit("y ~ a + `=g|h`", FRAME.rename(columns={"g": "=g|h"}))
    sheet = pd.read_csv(io.StringIO(fit.to_csv()))
    assert_allclose(sheet.estimate, values(fit), rtol=1e-14)
    assert not sheet.iloc[:, 0].str.startswith("=").any()
    assert_allclose(fit.to_frame().odds_ratio[1:], np.exp(values(fit))[1:])
    lines = fit.to_markdown().replace("\\|", "").splitlines()
    assert len({line.count("|") for line in lines if line.startswith("|")}) == 1
    assert "<img" not in fit.to_markdown().replace("\\<", "")
