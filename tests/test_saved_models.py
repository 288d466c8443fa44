"""Models saved in each format version must open, and predict what a fresh fit does."""

import pytest
from numpy.testing import assert_allclose
from support import HERE, read

import oddsfit

FRAME = read("birthwt")
SAVED = {
    "binary": ("low ~ ns(age, 2) + poly(lwt, 2) + scale(ptl) + race * smoke", {}),
    "firth": ("low ~ age + offset(lwt_offset)", {"method": "firth", "correction": "flic"}),
    "multinomial": ("race ~ age + smoke", {"family": "multinomial"}),
    "one-vs-rest": ("race ~ age", {"family": "one-vs-rest"}),
    "ordinal": ("ptl ~ age", {"family": "ordinal", "link": "probit"}),
    "conditional": ("low ~ lwt", {"family": "conditional", "strata": "race"}),
    "words": ("low ~ text(race) + age", {"penalty": 0.01, "l1_ratio": 0.5}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_model_of_version_1_still_predicts(name):
    saved, (formula, options) = oddsfit.load(HERE / "models" / "v1" / f"{name}.json"), SAVED[name]
    assert_allclose(saved.predict(FRAME), oddsfit.fit(formula, FRAME, **options).predict(FRAME))
    assert saved.to_dict()["formula"] == formula
