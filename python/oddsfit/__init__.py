"""Logistic regression: the true optimum with no tuning, or a plain word on why there is none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddsfit._evaluation import auc, evaluate
from oddsfit._failure import FailureStudy, failure_probability, next_to_label
from oddsfit._fit import Fit, fit
from oddsfit._load import load
from oddsfit._model import Model
from oddsfit._named import NamedMatrix, NamedValues
from oddsfit._native import OddsfitError, __version__
from oddsfit._online import Online, learn
from oddsfit._paper import Table, table
from oddsfit._path import Path, path
from oddsfit._report import Margins, Plot, Report
from oddsfit._results import OddsfitWarning, Result, SeparationWarning
from oddsfit._scorecard import Scorecard, scorecard
from oddsfit._scores import Recalibration, recalibrate

if TYPE_CHECKING:
    from oddsfit._sklearn.ftrl import FTRLClassifier
    from oddsfit._sklearn.logistic import LogisticRegression
    from oddsfit._sklearn.logistic_cv import LogisticRegressionCV
    from oddsfit._sklearn.woe import WoeEncoder

__all__ = [
    "FTRLClassifier",
    "FailureStudy",
    "Fit",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Margins",
    "Model",
    "NamedMatrix",
    "NamedValues",
    "OddsfitError",
    "OddsfitWarning",
    "Online",
    "Path",
    "Plot",
    "Recalibration",
    "Report",
    "Result",
    "Scorecard",
    "SeparationWarning",
    "Table",
    "WoeEncoder",
    "__version__",
    "auc",
    "evaluate",
    "failure_probability",
    "fit",
    "learn",
    "load",
    "next_to_label",
    "path",
    "recalibrate",
    "scorecard",
    "table",
]

# Importing scikit-learn takes most of a second, so it waits until an estimator is asked for.
_LAZY = {
    "LogisticRegression": "_sklearn.logistic",
    "LogisticRegressionCV": "_sklearn.logistic_cv",
    "FTRLClassifier": "_sklearn.ftrl",
    "WoeEncoder": "_sklearn.woe",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'oddsfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"oddsfit.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
