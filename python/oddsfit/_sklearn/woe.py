"""A scorecard's weights of evidence as a scikit-learn transformer."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import ClassifierTags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from oddsfit import _frames, _native, _options
from oddsfit import _keywords as kw
from oddsfit._columns import libraries

# The columns that are added to X, under names that it will not have by accident.
_EVENT, _WEIGHT = "(event)", "(weight)"
# Every row of X is an observation, and every spelling a label, as in scikit-learn's own encoders.
_READING = {"keep_totals": True, "similar_labels": "keep"}


class WoeEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each number or label by the weight of evidence of its bin, for a binary target.

    The bins are those of `oddsfit.scorecard`, whose options the parameters are. They name the
    columns of a data frame, or else `x0`, `x1` and so on. A weight of evidence is ln(share of the
    other rows / share of the events), and the events are `positive`, by default `classes_[1]`.
    A missing value or an unseen label without any evidence gets 0.

    Attributes
    ----------
    classes_ : ndarray
        The target's two labels, sorted.
    bins_ : dict
        By column, its bins: what each `holds`, its `n`, its `events` and its `woe`.
    information_values_ : ndarray
        Each column's information value.
    p_values_ : ndarray
        How often noise would do as well as each column, given the search for its bins.
    """

    __module__ = "oddsfit"

    def __init__(
        self,
        *,
        positive: kw.Label | None = None,
        min_bin_size: float | None = None,
        max_bins: int | Mapping[str, int] | None = None,
        monotone: bool | None = None,
        direction: kw.Direction | Mapping[str, kw.Direction] | None = None,
        special: Mapping[str, kw.Labels] | None = None,
        cuts: Mapping[str, float | Iterable[float]] | None = None,
        label_groups: Mapping[str, Iterable[kw.Labels]] | None = None,
        order: Mapping[str, kw.Labels] | None = None,
        missing_bin: str | Mapping[str, kw.Label] | None = None,
        unseen_bin: str | Mapping[str, kw.Label] | None = None,
        screening_level: float | None = None,
    ) -> None:
        self.positive = positive
        self.min_bin_size = min_bin_size
        self.max_bins = max_bins
        self.monotone = monotone
        self.direction = direction
        self.special = special
        self.cuts = cuts
        self.label_groups = label_groups
        self.order = order
        self.missing_bin = missing_bin
        self.unseen_bin = unseen_bin
        self.screening_level = screening_level

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        # This is how scikit-learn is told that the target must be binary.
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """Check `X`, and return its columns by their fitted names. A frame's keep their types."""
        library = libraries(X) if hasattr(X, "columns") else set()
        if "pandas" in library:
            columns = [X.iloc[:, at].array for at in range(X.shape[1])]
        elif "polars" in library:
            columns = X.get_columns()
        else:
            # A list that mixes numbers and labels would otherwise become all text.
            kind = object if isinstance(X, list | tuple) else None
            columns = list(check_array(X, dtype=kind, ensure_all_finite=False, estimator=self).T)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return dict(zip(self.get_feature_names_out(), columns, strict=True))

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "WoeEncoder":
        """Learn the bins. Whole weights are frequencies, and any others are sampling weights."""
        if y is None:
            raise ValueError("WoeEncoder requires y to be passed, but the target y is None")
        columns, labels = self._columns(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, labels, sample_weight)
        check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) != 2:
            raise _native.OddsfitError(
                f"Only binary classification is supported, but y has {len(classes)} class(es)"
            )
        positive = classes[1] if self.positive is None else self.positive
        if positive not in classes.tolist():
            raise _native.OddsfitError(f"`positive=` is {positive!r}, but y has only {classes}")
        spec = self.get_params() | {"formula": f"`{_EVENT}` ~ .", "positive": True}
        added = {_EVENT: labels == positive}
        if sample_weight is not None:
            added[_WEIGHT] = weights = np.asarray(sample_weight, dtype=np.float64)
            if weights.ndim != 1 or not weights.any():
                raise _native.OddsfitError("sample_weight needs one weight a row, and not all zero")
            spec["weights" if (weights % 1 == 0).all() else "sampling_weights"] = _WEIGHT
        table = _frames.table(columns | added, _READING)
        self._binning = _native.bin(table, _options.as_json(spec))
        variables = json.loads(self._binning)["variables"]
        self.classes_ = classes
        self.bins_ = {
            name: [{key: own[key] for key in own if key != "points"} for own in variable["bins"]]
            for name, variable in zip(columns, variables, strict=True)
        }
        self.information_values_ = np.array([each["information_value"] for each in variables])
        self.p_values_ = np.array([each["screening_p_value"] for each in variables])
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Return the weight of evidence of each cell."""
        check_is_fitted(self, "bins_")
        table = _frames.table(self._columns(X, reset=False), _READING)
        return np.column_stack(_native.weights_of_evidence(self._binning, table))
