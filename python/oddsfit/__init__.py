"""Logistic regression: the true optimum with no tuning, or a plain word on why there is none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddsfit._native import OddsfitError, __version__

if TYPE_CHECKING:
    from oddsfit._evaluation import auc, evaluate
    from oddsfit._failure import FailureStudy, failure_probability, next_to_label
    from oddsfit._fit import Fit, fit
    from oddsfit._load import load
    from oddsfit._model import Model
    from oddsfit._named import NamedMatrix, NamedValues
    from oddsfit._online import Online, learn
    from oddsfit._paper import Table, table
    from oddsfit._path import Path, path
    from oddsfit._report import Margins, Plot, Report
    from oddsfit._results import OddsfitWarning, Result, SeparationWarning
    from oddsfit._scorecard import Scorecard, scorecard
    from oddsfit._scores import Recalibration, recalibrate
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

# A module is imported when one of its names is first asked for. scikit-learn takes most of a
# second, and NumPy a tenth, which the `oddsfit` command has no use for.
_NAMES = {
    "_evaluation": ["auc", "evaluate"],
    "_failure": ["FailureStudy", "failure_probability", "next_to_label"],
    "_fit": ["Fit", "fit"],
    "_load": ["load"],
    "_model": ["Model"],
    "_named": ["NamedMatrix", "NamedValues"],
    "_online": ["Online", "learn"],
    "_paper": ["Table", "table"],
    "_path": ["Path", "path"],
    "_report": ["Margins", "Plot", "Report"],
    "_results": ["OddsfitWarning", "Result", "SeparationWarning"],
    "_scorecard": ["Scorecard", "scorecard"],
    "_scores": ["Recalibration", "recalibrate"],
    "_sklearn.ftrl": ["FTRLClassifier"],
    "_sklearn.logistic": ["LogisticRegression"],
    "_sklearn.logistic_cv": ["LogisticRegressionCV"],
    "_sklearn.woe": ["WoeEncoder"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'oddsfit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"oddsfit.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
