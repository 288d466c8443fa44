"""What must not change a fit, and identities that every fit obeys."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import study, values

import oddsfit

MODELS = {
    "logit": ("y", {}),
    "probit": ("y", {"link": "probit"}),
    "cloglog": ("y", {"link": "cloglog"}),
    "firth": ("y", {"method": "firth"}),
    "firth probit": ("y", {"method": "firth", "link": "probit"}),
    "cauchy": ("y", {"method": "cauchy"}),
    "hc1": ("y", {"covariance": "hc1"}),
    "hc3": ("y", {"covariance": "hc3"}),
    "elastic net": ("y", {"penalty": 0.01, "l1_ratio": 0.5}),
    "multinomial": ("grade", {"family": "multinomial", "covariance": "hc3"}),
    "one-vs-rest": ("grade", {"family": "one-vs-rest"}),
    "ordinal": ("grade", {"family": "ordinal", "covariance": "hc0"}),
}
seeds = pytest.mark.parametrize("seed", range(3))
models = pytest.mark.parametrize(("outcome", "options"), MODELS.values(), ids=MODELS)


def assert_same(first, second, fields=("estimate", "std_error", "p_value")):
    for name in fields:
        assert_allclose(values(first, name), values(second, name), rtol=1e-7, atol=1e-10)


@seeds
@models
def test_units_and_origin_change_no_prediction_or_test(seed, outcome, options):
    frame, formula = study(seed), f"{outcome} ~ a + b + g"
    moved = frame.assign(a=frame.a * 1e6 + 1e9, b=frame.b * 1e-7)
    first, second = oddsfit.fit(formula, frame, **options), oddsfit.fit(formula, moved, **options)
    assert_allclose(first.predict(frame), second.predict(moved), rtol=1e-8)
    slopes = [term["name"] in ("a", "b") for term in first.to_dict()["terms"]]
    assert_allclose(values(first, "p_value")[slopes], values(second, "p_value")[slopes], rtol=1e-6)


@seeds
@models
def test_row_order_changes_nothing_and_weights_are_repeated_rows(seed, outcome, options):
    frame, formula = study(seed), f"{outcome} ~ a + b + g"
    repeated = frame.loc[frame.index.repeat(frame.w)].sample(frac=1, random_state=seed)
    assert_same(
        oddsfit.fit(formula, frame, weights="w", **options),
        oddsfit.fit(formula, repeated, **options),
    )


@seeds
@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("method", ["mle", "firth", "cauchy"])
def test_swapping_the_labels_flips_the_signs(seed, link, method):
    fits = [
        oddsfit.fit("y ~ a * g", study(seed), link=link, method=method, positive=p) for p in (1, 0)
    ]
    assert_allclose(values(fits[0]), -values(fits[1]), rtol=1e-8)
    assert_same(*fits, fields=["std_error", "p_value"])


@seeds
@pytest.mark.parametrize("options", [{}, {"method": "firth", "correction": "flic"}])
def test_logit_probabilities_sum_to_the_number_of_events(seed, options):
    frame = study(seed)
    total = oddsfit.fit("y ~ a + b * g", frame, **options).predict(frame).sum()
    assert total == pytest.approx(frame.y.sum(), rel=1e-11)


@seeds
@pytest.mark.parametrize("family", ["multinomial", "ordinal", "one-vs-rest"])
def test_two_classes_give_the_binary_logit(seed, family):
    frame = study(seed)
    binary, other = oddsfit.fit("y ~ a + g", frame), oddsfit.fit("y ~ a + g", frame, family=family)
    assert_allclose(other.predict(frame)[:, 1], binary.predict(frame), rtol=1e-10)
    assert_allclose(
        other.predict_interval(frame)["lower_1"], binary.predict_interval(frame)["lower"]
    )


def test_the_scale_of_sampling_weights_does_not_matter():
    frame = study(0)
    assert_same(
        *(
            oddsfit.fit("y ~ a + g", frame.assign(w=frame.w * k), sampling_weights="w")
            for k in (1, 1e4)
        )
    )


@pytest.mark.parametrize("extra", [{"covariance": "hc3"}, {"penalty": 0.1}])
def test_strata_need_not_be_adjacent(extra):
    frame, options = study(0), {"family": "conditional", "strata": "set", **extra}
    assert_same(
        *(
            oddsfit.fit("y ~ a + g", rows, **options)
            for rows in (frame, frame.sample(frac=1, random_state=1))
        )
    )


@models
def test_a_loaded_model_predicts_bit_for_bit(outcome, options, tmp_path):
    frame = study(0)
    fit = oddsfit.fit(f"{outcome} ~ ns(a, 3) + b * g", frame, **options)
    fit.save(tmp_path / "model.json")
    loaded = oddsfit.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(frame), fit.predict(frame))
    assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())
