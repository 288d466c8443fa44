"""Keywords and types, as an editor, a type checker and a running program meet them."""

import inspect
import pickle
import re
import subprocess
import sys
import typing

import numpy as np
import pytest
from support import HERE, study

import oddsfit
from oddsfit import _native

FRAME = study(0)

SCRIPT = """
from pathlib import Path
from typing import Any, Literal

import numpy as np
import oddsfit
import polars as pl
from numpy.typing import NDArray
from typing_extensions import assert_type

class Spark:
    def mapInArrow(self, function: object, schema: str) -> "Spark": return self

rows = {"y": [0, 1, 0, 1], "x": np.arange(4)}
fit = oddsfit.fit(
    "y ~ x", rows, family="binary", ci="profile", positive=1, cluster=("a", "b"), penalty=None,
    per={"x": "sd"}, levels=[1, 2], missing={"x": [99]}, report=Path("page.html"),
)
assert_type(fit.aic, float)
assert_type(fit.coef["x"], float)
assert_type(fit.vcov["x", "x"], float)
assert_type(fit.conf_int["x"], tuple[float, float])
assert_type(fit.warnings, list[str])
assert_type(fit.separation, Literal["none", "quasi-complete", "complete"] | None)
assert_type(dict(fit.coef), dict[str, float])
np.sqrt(np.diag(fit.vcov)) + fit.coef @ np.ones(2) + np.asarray(fit.coef)
assert_type(fit.predict(rows, unseen="average"), NDArray[np.float64])
assert_type(fit.predict(pl.DataFrame(rows)), NDArray[np.float64])
assert_type(fit.predict("rows.csv", delimiter=";"), NDArray[np.float64])
assert_type(fit.predict(Spark()), Spark)
fit.evaluate(rows, thresholds=0.3)
oddsfit.evaluate([0, 1], [0.2, 0.7], weights=[1, 2])
oddsfit.scorecard("y ~ x", rows, cuts={"x": [1, 2]}, special={"x": [0]})
assert_type(
    oddsfit.load("model.json"),
    oddsfit.Fit | oddsfit.Scorecard | oddsfit.Recalibration | oddsfit.Online,
)
"""
MISTAKES = {
    'oddsfit.fit("y ~ x", rows, famly="binary")': 'Unexpected keyword argument "famly"',
    'oddsfit.fit("y ~ x", rows, ci=3)': 'Argument "ci"',
    'oddsfit.fit("y ~ x", rows, family="poisson")': 'Argument "family"',
    'fit.predict(rows, unsen="error")': 'variant of "predict"',
    "fit.evaluate(rows, groups=0.5)": 'Argument "groups"',
    "fit.with_threshold(rows, recal=0.9)": 'Unexpected keyword argument "recal"',
    "fit.aicc": 'no attribute "aicc"',
    'oddsfit.scorecard("y ~ x", rows, pdo="20")': 'Argument "pdo"',
    "oddsfit.learn(rows, bit=20)": 'Unexpected keyword argument "bit"',
    'oddsfit.recalibrate([0, 1], [0.2, 0.7], method="isotonic")': 'Argument "method"',
}


def test_mypy_accepts_a_right_script_and_finds_each_mistake(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT + "\n".join(MISTAKES))
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-pyspark.*,dask.*]\nfollow_imports = skip\n")
    call = [sys.executable, "-m", "mypy", "--strict", "script.py"]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=False)
    errors = dict(re.findall(r"^script\.py:(\d+): error: (.*)", done.stdout, re.M))
    first = SCRIPT.count("\n") + 1
    assert [*map(int, errors)] == [*range(first, first + len(MISTAKES))], done.stdout + done.stderr
    for error, wanted in zip(errors.values(), MISTAKES.values(), strict=True):
        assert wanted in error


def test_the_written_keywords_are_up_to_date():
    call = [sys.executable, HERE.parent / "scripts" / "write-keywords", "--check"]
    done = subprocess.run(call, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_fit_has_and_describes_every_option_that_the_library_takes():
    parameters = inspect.signature(oddsfit.fit).parameters
    wanted = {*_native.FIT_OPTIONS, *_native.READING_OPTIONS, "formula", "data", "report"}
    assert set(parameters) == wanted
    assert set(re.findall(r"^(\w+) : .*\n    \S", inspect.getdoc(oddsfit.fit), re.M)) == wanted


def test_the_words_in_the_types_are_those_that_the_library_takes(tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv")
    checked = set()
    for name, hint in typing.get_type_hints(oddsfit.fit).items():
        kind, *others = typing.get_args(hint) or [hint]
        if typing.get_origin(kind) is typing.Literal and others == [type(None)]:
            with pytest.raises(oddsfit.OddsfitError, match="must be one of") as refusal:
                oddsfit.fit("y ~ a", tmp_path / "rows.csv", **{name: "?"})
            listed = re.findall("`(.*?)`", str(refusal.value).partition("one of")[2])
            assert set(listed) == set(typing.get_args(kind)), name
            checked.add(name)
    assert checked > {"family", "cv_rule", "decimal"}


@pytest.mark.parametrize(
    ("function", "typo", "meant"),
    [
        (oddsfit.fit, "famly", "family"),
        (oddsfit.fit, "delimeter", "delimiter"),
        (oddsfit.scorecard, "monotonic", "monotone"),
        (oddsfit.evaluate, "group", "groups"),
    ],
)
def test_an_unknown_option_gets_a_hint(function, typo, meant):
    with pytest.raises(TypeError, match=f"unknown option `{typo}`; did you mean `{meant}`"):
        function("y ~ a", FRAME, **{typo: 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": FRAME.w}, "`weights=` takes the name of a column"),
        ({"cluster": FRAME.g}, "`cluster=` takes the name of a column"),
        ({"sheet": 1}, "`sheet=` is for reading a file"),
    ],
)
def test_a_misplaced_option_is_a_type_error(options, message):
    with pytest.raises(TypeError, match=message):
        oddsfit.fit("y ~ a", FRAME, **options)


@pytest.mark.parametrize("levels", [(3, 2, 1, 0), np.arange(4)[::-1], "3, 2,1,0", range(3, -1, -1)])
def test_a_list_of_labels_may_be_written_in_any_way(levels):
    fit = oddsfit.fit("grade ~ a", FRAME, family="ordinal", levels=levels)
    assert fit.classes == ["3", "2", "1", "0"]


@pytest.mark.parametrize("label", [0, np.int64(0), 0.0, False, np.False_])
def test_a_label_may_be_any_scalar(label):
    labels = [True if isinstance(label, bool | np.bool_) else 1, label]
    rows = {"y": [labels[flag] for flag in [1, 0, 0, 0]]}
    assert oddsfit.fit("y ~ 1", rows, positive=label).coef[0] == pytest.approx(np.log(1 / 3))


def test_an_estimators_warning_has_its_class_and_points_at_the_caller():
    with pytest.warns(oddsfit.SeparationWarning) as caught:
        oddsfit.LogisticRegression(C=np.inf).fit([[0.0], [1], [2], [3]], [0, 0, 1, 1])
    assert caught[0].filename == __file__


def test_public_classes_are_pickled_under_the_packages_name():
    public = [getattr(oddsfit, name) for name in oddsfit.__all__]
    assert {kind.__module__ for kind in public if isinstance(kind, type)} == {"oddsfit"}


@pytest.mark.parametrize(
    "name",
    [
        "_fit.Fit",
        "_scores.Recalibration",
        "_scorecard.Scorecard",
        "_online.Online",
        "_failure.FailureStudy",
        "_path.Path",
        "_results.Result",
    ],
)
def test_the_class_that_an_earlier_pickle_names_is_still_found(name):
    module, kind = name.split(".")
    assert pickle.loads(f"coddsfit.{module}\n{kind}\n.".encode()) is getattr(oddsfit, kind)


def test_importing_the_package_imports_no_optional_library():
    program = "from oddsfit import fit; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"dask", "pandas", "pyspark", "scipy", "sklearn", "typing_extensions"}
