"""Every pair of options that is allowed, in every family, against what must not change a fit."""

import math
import pickle
import re
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import study

import oddsfit
from oddsfit import _native

RIDGE, CV = {"penalty": 0.02}, {"penalty": "cv", "penalties": [0.1, 0.01, 0.001], "folds": "fold"}
# Firth's profiles would take most of the time here, so a test of their own tries them with weights.
FIRTH = {"method": "firth", "ci": "wald"}
WARDS = {"cluster": "ward"}
REPLICATES = {"sampling_weights": "share", "replicate_scale": 0.5}
OWN_TESTS = ["draws", "prior", "prior_centre", "prior_scale", "lognormal", "simulation_draws"]
# The values to try of each option, with any others that it needs. The rest are tried as true.
VALUES = {
    "family": [],
    "link": ["probit", "cloglog"],
    "positive": ["0"],
    "baseline": ["2"],
    "levels": [["3", "2", "1", "0"]],
    "nominal": ["g"],
    "weights": ["count"],
    "sampling_weights": ["share"],
    "offset": ["exposure"],
    "strata": [["set", "ward"]],
    "alternative": ["place"],
    "nests": ["side"],
    "dissimilarity": [({"left": 0.5}, {"nests": "side"})],
    # These have tests of their own, as their fits are slow or depend on what is drawn.
    **dict.fromkeys(OWN_TESTS, ()),
    "cluster": ["ward"],
    "correlation": [("exchangeable", WARDS), ("ar1", {"cluster": "set", "time": "place"})],
    "second_cluster": [("place", WARDS)],
    "survey_strata": ["fold"],
    "fpc": [("size", WARDS)],
    "single_unit": [("centered", WARDS | {"survey_strata": "region"})],
    "replicate_weights": [("rep*", REPLICATES)],
    "replicate_scale": [],
    "subset": ["ward != 3"],
    "impute": [2],
    "auxiliary": [("exposure", {"impute": 2})],
    "imputation": ["copy"],
    "absorb": ["ward"],
    # `random` is no option, but a term for the formula.
    "quadrature": [(None, {"random": "(1 | ward)"}), (1, {"random": "(1 | ward) + (1 | place)"})],
    "wald_tests": [True, (True, {"random": "s(exposure, k=5)"})],
    "on_missing": ["drop", "fill"],
    "min_level_count": [55],
    "method": ["mle", ("firth", FIRTH), "cauchy"],
    "term": [("g", {"method": "exact"})],
    "correction": [("flic", FIRTH), ("flac", FIRTH)],
    "ci": ["profile"],
    "conf_level": [0.8],
    "covariance": ["hc0", "hc1", "hc3"],
    "iia_test": [("0", {"alternative": "place"})],
    "per": [{"a": "sd"}],
    "prevalence": [0.05],
    "penalty": [0.02, ("cv", CV)],
    "l1_ratio": [(0.7, RIDGE)],
    "standardize": [(False, RIDGE)],
    "penalty_factors": [({"a": 0}, RIDGE)],
    "lower": [{"b": -0.1}],
    "upper": [{"a": 0.2}],
    "penalties": [([0.3, 0.003], CV)],
    "folds": [("fold", {"validate": "cv"})],
    "cv_folds": [(3, {"validate": "cv"})],
    "cv_rule": [("1se", CV)],
    "label_smoothing": [0.1],
    "study": ["prediction"],
    "validate": ["cv"],
    "time": [("ward", {"validate": "forward", "cv_folds": 2})],
    "resamples": [(10, {"validate": "bootstrap"})],
    "threshold": [0.3],
    "cost_false_alarm": [(2, {"cost_miss": 1})],
    "cost_miss": [(3, {"cost_false_alarm": 1})],
    "recall": [0.8],
    "precision": [0.5],
    "solver": ["newton", "lbfgs"],
    "threads": [1],
    "memory": ["1G"],
    "seed": [5],
}
FAMILIES = {
    "binary": ("y", {}),
    "multinomial": ("grade", {}),
    "one-vs-rest": ("g3", {}),
    "multilabel": ("cbind(y, other)", {}),
    "ordinal": ("grade", {}),
    "conditional": ("chosen", {"strata": "set"}),
}


def table():
    frame, rng = study(3, 200), np.random.default_rng(0)
    frame["g3"], frame["other"] = frame.grade.clip(upper=2), (frame.grade > 1).astype(int)
    utility = frame.a + rng.gumbel(size=200)
    frame["chosen"] = (utility == utility.groupby(frame["set"]).transform("max")).astype(int)
    frame["place"], frame["exposure"] = frame.index % 5, rng.normal(size=200) / 4
    frame["side"] = np.where(frame.place < 2, "left", "right")
    # These are alike within a set, as the conditional family needs.
    frame["ward"], frame["fold"] = frame["set"] // 2, frame["set"] // 2 % 3
    frame["count"] = rng.integers(0, 4, 40)[frame["set"]]
    frame["share"] = rng.lognormal(sigma=0.4, size=40)[frame["set"]]
    frame["size"], frame["region"], frame["copy"] = 50, frame.ward.clip(upper=1), frame["set"] % 2
    for index in range(4):
        frame[f"rep{index}"] = frame.share * rng.choice([0.5, 1.5], 40)[frame["set"]]
    # Enough that the indicator of a fill does not separate the outcome.
    frame.loc[7::6, "b"] = np.nan
    return frame


def expanded(frame):
    """Each row as many times as its count, and each copy of a set as a set of its own."""
    rows = frame.loc[frame.index.repeat(frame["count"])]
    return rows.assign(set=rows["set"] + 100 * rows.groupby(level=0).cumcount())


FRAME = table()
SHUFFLED, EXPANDED = FRAME.sample(frac=1, random_state=0), expanded(FRAME)


def choices():
    for name in _native.FIT_OPTIONS:
        for value in VALUES.get(name, [True]):
            value, needed = value if isinstance(value, tuple) else (value, {})
            yield needed | {name: value}


def fitted(formula, frame, options):
    options = dict(options)
    formula += f" + {options.pop('random')}" if "random" in options else ""
    with warnings.catch_warnings(action="ignore"):
        return oddsfit.fit(formula, frame, **options)


def attempt(formula, options):
    try:
        return fitted(formula, FRAME, options)
    except oddsfit.OddsfitError as refusal:
        assert not re.search("converge|too large", str(refusal)), (options, refusal)
        return None


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, f"{path}/{key}").items()}


def differences(first, second, ignored):
    first, second = first.to_dict(), second.to_dict()
    kept = [key for key in first.keys() | second.keys() if not re.match(ignored, key)]
    changed = [key for key in kept if first.get(key) != second.get(key)]
    first, second = (leaves({key: own.get(key) for key in changed}) for own in (first, second))
    for path in sorted(first.keys() | second.keys()):
        own, other = first.get(path), second.get(path)
        are_numbers = isinstance(own, float | int) and isinstance(other, float | int)
        if not (
            math.isclose(own, other, rel_tol=1e-5, abs_tol=1e-7) if are_numbers else own == other
        ):
            yield f"{path}: {own}, then {other}"


def faults(outcome, options):
    formula = f"{outcome} ~ a + b + g"
    fit = attempt(formula, options)
    if fit is None:
        return
    yield from differences(fit, pickle.loads(pickle.dumps(fit)), "$")
    # What is drawn for a gap depends on the order of the rows and the columns.
    if "impute" in options:
        return
    ignored = "convergence|integration"
    # Rows fall into drawn folds by their order, and a threshold may come from those folds.
    method = options.get("validate")
    is_drawn = method == "bootstrap" or (method == "cv" and "folds" not in options)
    if is_drawn:
        ignored += "|validation" + "|threshold" * bool(options.keys() & {"recall", "precision"})
    # The first period is separated, and a limiting fit's loss on other rows has no one value.
    if method == "forward" and options.get("method") == "mle":
        ignored += "|validation"
    yield from differences(fit, fitted(formula, SHUFFLED, options), ignored)
    if "weights" in options and "imputation" not in options:
        plain = {name: value for name, value in options.items() if name != "weights"}
        yield from differences(fit, fitted(formula, EXPANDED, plain), f"{ignored}|notes|subset")
    if "sampling_weights" in options:
        rescaled = FRAME.assign(**FRAME.filter(regex="share|rep") * 1e4)
        yield from differences(fit, fitted(formula, rescaled, options), "convergence")

    spellings = [f"{outcome} ~ g + b + a"]
    # A penalty or a prior is on differences from the reference level, which is never pooled.
    is_relative = options.keys() & {"penalty", "min_level_count"}
    if not is_relative and options.get("method") not in ("cauchy", "exact"):
        spellings.append(f'{outcome} ~ a + b + C(g, ref="r")')
    for spelling in spellings:
        with warnings.catch_warnings(action="ignore"):
            chances = [own.predict(FRAME) for own in (fit, fitted(spelling, FRAME, options))]
        assert_allclose(*chances, rtol=1e-5, err_msg=f"{spelling} with {options}")


def is_allowed(outcome, options):
    return any(attempt(f"{outcome} ~ {terms}", options) for terms in ("a + b + g", "g"))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_pair_of_options(family):
    outcome, base = FAMILIES[family]
    base = base | {"family": family}
    alone = [choice for choice in choices() if is_allowed(outcome, base | choice)]
    pairs = {
        str(sorted((one | other).items())): one | other for one, other in combinations(alone, 2)
    }
    # These two repeat the binary fit for each class, so a sample of their pairs keeps this quick.
    tried = [*pairs.items()][:: 5 if family in ("one-vs-rest", "multilabel") else 1]
    found = {name: own[:3] for name, pair in tried if (own := [*faults(outcome, base | pair)])}
    assert not found


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore::oddsfit.OddsfitWarning")
def test_every_option_leaves_a_fit_that_explains_and_knows_its_rows(family):
    outcome, base = FAMILIES[family]
    for choice in choices():
        options = base | choice | {"family": family}
        if (fit := attempt(f"{outcome} ~ a + b + g", options)) is None:
            continue
        rows = EXPANDED if "weights" in options else SHUFFLED
        plain = {name: value for name, value in options.items() if name != "weights"}
        other = fit if "impute" in options else fitted(f"{outcome} ~ g + b + a", rows, plain)
        both = pickle.loads(pickle.dumps(fit)), other
        own, other = (
            pd.DataFrame(each.explain(FRAME)).filter(regex="^(part|base)_") for each in both
        )
        assert_allclose(own, other[own.columns], atol=1e-5, err_msg=str(options))
        if not options.keys() & {"prevalence", "subset", "imputation"}:
            found = both[0].stability(SHUFFLED)
            assert max(each["psi"] for each in [found["score"], *found["variables"]]) < 1e-12, (
                options
            )


@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_firths_profiles_take_counts_as_rows(family):
    outcome, options = (
        FAMILIES[family][0],
        {"family": family, "method": "firth", "weights": "count"},
    )
    assert is_allowed(outcome, options)
    assert not [*faults(outcome, options)]


def test_every_option_is_tried():
    tried = {
        name
        for family, (outcome, base) in FAMILIES.items()
        for choice in choices()
        if is_allowed(outcome, options := base | choice | {"family": family})
        for name in options
    }
    assert tried - {"random"} == set(_native.FIT_OPTIONS) - set(OWN_TESTS), (
        "give these options values that some family takes"
    )
