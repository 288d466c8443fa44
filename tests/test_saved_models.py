"""Models saved in each format version must open, and predict what a fresh fit does."""

import json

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


KEPT = HERE / "models" / "v2"
THEN = json.loads((KEPT / "answers.txt").read_text())


@pytest.mark.parametrize("name", THEN["models"])
def test_a_model_of_version_2_says_what_it_said_when_saved(name):
    model, then = oddsfit.load(KEPT / f"{name}.json"), THEN["models"][name]
    assert_allclose(model.predict(FRAME[::20]), then["predicted"], rtol=1e-12)
    assert model.classify(FRAME[::20]) == then["labels"]
    assert then["summary"].items() <= model.to_dict().items()


def test_a_checkpoint_of_version_2_resumes():
    resumed = oddsfit.learn(FRAME[100:], resume=KEPT / "online.json")
    whole = oddsfit.learn(FRAME, "low ~ race + smoke", l1=0.1)
    assert_allclose(resumed.predict(FRAME), whole.predict(FRAME), rtol=1e-12)


def test_a_study_of_version_2_goes_on():
    study = oddsfit.FailureStudy.load(KEPT / "failure-study.json")
    assert study.estimate()["calls"] == THEN["study_calls"]
    assert study.run(lambda x: x[:, 0] > 3)["probability"] == pytest.approx(0.00135, rel=0.3)
