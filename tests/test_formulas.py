"""Coding, column order and learned bases, against R."""

import json

import pytest
from numpy.testing import assert_allclose
from support import HERE, field, read, values

import oddsfit

FRAME = read("birthwt")
FROM_R = json.loads((HERE / "formulas.json").read_text())


@pytest.mark.parametrize("formula", FROM_R)
def test_coefficients_and_predictions_beyond_the_data_match_r(formula):
    fit, (coefficients, predictions) = oddsfit.fit(formula, FRAME), FROM_R[formula]
    assert_allclose(values(fit), coefficients, rtol=1e-7)
    assert_allclose(
        fit.predict(FRAME[:3].assign(age=[10, 30, 42], lwt=[60, 130, 300])), predictions, rtol=1e-7
    )


def test_names_follow_the_formula():
    frame = FRAME.rename(columns={"age": "age (years)"}).assign(ptl=FRAME.ptl.clip(0, 2) * 5)
    names = field(
        oddsfit.fit('low ~ `age (years)`:smoke + C(race, ref="white") + C(ptl)', frame), "name"
    )
    assert list(names)[1:] == [
        "race[black]",
        "race[other]",
        "ptl[5]",
        "ptl[10]",
        "age (years):smoke[no]",
        "age (years):smoke[yes]",
    ]


@pytest.mark.parametrize(
    "formula",
    [
        "low ~ " + "(" * 999 + "age" + ")" * 999,
        "low ~ " + " * ".join(f"I(age + {k})" for k in range(30)),
    ],
    ids=["deep", "many"],
)
def test_a_formula_past_a_limit_is_refused(formula):
    with pytest.raises(oddsfit.OddsfitError, match="limit"):
        oddsfit.fit(formula, FRAME)
