"""The types of keyword arguments. Do not edit: scripts/write-keywords writes this from Rust."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

Label = str | float | np.generic
Labels = Label | Iterable[Label]

Ci = Literal["wald", "profile"]
Correction = Literal["none", "flic", "flac"]
Correlation = Literal["independence", "exchangeable", "ar1", "unstructured"]
Covariance = Literal["model", "hc0", "hc1", "hc3", "cluster", "design", "dispersion"]
CvRule = Literal["min", "1se"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal[".", "point", ",", "comma"]
Dialect = Literal["sqlite", "postgres", "duckdb"]
Direction = Literal["rising", "falling", "monotone", "free"]
Family = Literal["binary", "multinomial", "one-vs-rest", "multilabel", "ordinal", "conditional"]
Link = Literal["logit", "probit", "cloglog"]
Method = Literal["auto", "mle", "firth", "cauchy", "exact", "bayes"]
OnMissing = Literal["drop", "fill"]
Prior = Literal["t", "normal", "cauchy"]
Quotes = Literal["standard", "none"]
Scaling = Literal["platt", "temperature"]
Separation = Literal["none", "quasi-complete", "complete"]
SimilarLabels = Literal["merge", "keep"]
SingleUnit = Literal["certainty", "centered", "scaled"]
Solver = Literal["auto", "newton", "lbfgs", "cd", "gd", "sgd"]
Study = Literal["association", "prediction"]
Unseen = Literal["blank", "average", "error"]
Validate = Literal["cv", "bootstrap", "forward"]


class ReadOptions(TypedDict, total=False):
    """How a table is read."""

    encoding: str | None
    """The text encoding, if it is not UTF-8 and there is no byte-order mark."""
    delimiter: str | None
    """What separates cells: one character, or `tab`."""
    quotes: Quotes | None
    """What quotes mean. By default they are standard, unless they seem to swallow whole rows."""
    decimal: Decimal | None
    """The decimal mark."""
    date_order: DateOrder | None
    """The order of the parts of a date such as `01/02/2024` or `01/02/24`. By default, its column
    must show it."""
    skip: int | None
    """The number of lines above the header."""
    header_rows: int | None
    """The number of rows in the header, of which the first has the names."""
    missing: Labels | Mapping[str, Labels] | None
    """More codes for a missing value: one, a list, or a dict of them by column. An empty list
    switches off the usual spellings, such as `NA`."""
    similar_labels: SimilarLabels | None
    """What to do with labels that differ only by case or width."""
    keep_totals: bool | None
    """Whether a row that holds the sums of the others is an observation all the same."""
    sheet: str | int | None
    """A workbook's sheet, by its name or by its number from 1."""
    threads: int | None
    """The most threads to use. The default is one a core."""


class PredictOptions(ReadOptions, total=False):
    """How rows are predicted."""

    unseen: Unseen | None
    """What a row gets whose level the fit never saw."""


class ThresholdOptions(ReadOptions, total=False):
    """How a threshold is chosen."""

    threshold: float | None
    """The least probability that is labelled positive."""
    cost_false_alarm: float | None
    """The cost of a false alarm. The default is 1."""
    cost_miss: float | None
    """The cost of a miss. The default is 1."""
    recall: float | None
    """The share of events to find, with the highest threshold that does."""
    precision: float | None
    """The share of events among the rows labelled positive, with the most recall that allows."""


class EvaluationOptions(PredictOptions, total=False):
    """How a model is evaluated."""

    thresholds: float | Iterable[float] | None
    """The thresholds at which to count. The default is the model's own, or one half."""
    groups: int | None
    """The number of groups for the calibration curve and its test. The default is 10."""
    weights: str | None
    """A column of frequency weights. The default is the model's own, if the table has it."""
    sampling_weights: str | None
    """A column of survey weights, in place of that."""
    conf_level: float | None
    """The confidence level of intervals. The default is the model's own, or 0.95."""
    prevalence: float | None
    """The population's share of events, to which the rows are weighted. The default is any that the
    model has."""


class ScoreOptions(ReadOptions, total=False):
    """How stored scores are paired with outcomes. Beside arrays, weights are arrays."""

    weights: ArrayLike | None
    """A column of frequency weights. The default is the model's own, if the table has it."""
    sampling_weights: ArrayLike | None
    """A column of survey weights, in place of that."""
    positive: Label | None
    """The label that one column of stored probabilities is for."""


class ScoreEvaluationOptions(ScoreOptions, total=False):
    """How stored probabilities are evaluated."""

    thresholds: float | Iterable[float] | None
    """The thresholds at which to count. The default is the model's own, or one half."""
    groups: int | None
    """The number of groups for the calibration curve and its test. The default is 10."""
    conf_level: float | None
    """The confidence level of intervals. The default is the model's own, or 0.95."""
    prevalence: float | None
    """The population's share of events, to which the rows are weighted. The default is any that the
    model has."""
