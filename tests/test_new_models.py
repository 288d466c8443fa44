"""The reference answers in `new-models`."""

import numpy as np
import pytest
from support import cases

import oddsfit

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(Laplace|biased away|information on|only the prior|dissimilarity)"
)
CASES = cases("new-models")


def assert_matches(got, want, tolerance, unit=0):
    if isinstance(want, dict):
        named = got if isinstance(got, dict) else {t.get("name", t.get("group")): t for t in got}
        for key, value in want.items():
            own = 10 if key == "log_likelihood" else want.get("std_error", 0)
            assert_matches(named[key], value, tolerance, own)
    else:
        assert np.all(
            np.abs(np.subtract(got, want)) <= tolerance * (unit or np.maximum(np.abs(want), 1))
        )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reference_case(case):
    fit = oddsfit.fit(case["formula"], case["data"], **case["options"])
    assert_matches(fit.to_dict(), case["result"], case["tolerance"])
