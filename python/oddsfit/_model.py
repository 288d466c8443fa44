"""What models of every kind can do."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from oddsfit import _frames, _native, _options
from oddsfit._keywords import Dialect, EvaluationOptions, PredictOptions, ReadOptions, Unseen
from oddsfit._options import Unpack
from oddsfit._report import Report
from oddsfit._results import Result


class _SparkFrame(Protocol):
    def mapInArrow(self, *arguments: Any, **keywords: Any) -> Any: ...


class _DaskFrame(Protocol):
    def to_delayed(self, *arguments: Any, **keywords: Any) -> Any: ...


_Distributed = TypeVar("_Distributed", bound=_SparkFrame | _DaskFrame)


class Model:
    """Something that gives probabilities. It prints as its table, and holds no training rows.

    Methods that take `data` accept whatever `fit` does, and the same options for reading a file.
    """

    __module__ = "oddsfit"

    def __init__(self, native: _native.Model) -> None:
        self._native = native

    def _table(self, data: object, reading: Mapping[str, object]) -> object:
        return _frames.table(data, reading)

    def _applied(self, options: Mapping[str, object]) -> tuple[_native.Model, dict[str, Any]]:
        """Return the native model under any `unseen=`, and the other options."""
        unseen, native = options.get("unseen"), self._native
        if unseen is not None:
            native = native.with_unseen(_options.as_json(unseen))
        return native, _options.chosen(options, without=["unseen"])

    def to_dict(self) -> dict[str, Any]:
        """Return everything that it reports, as the shell's `--json` does."""
        return dict(json.loads(self._native.summary()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. An existing file is replaced whole, or not at all."""
        self._native.save(path)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, data: _Distributed, **options: Unpack[PredictOptions]
    ) -> _Distributed: ...
    @overload
    def predict(self, data: object, **options: Unpack[PredictOptions]) -> NDArray[np.float64]: ...
    def predict(self, data: object, **options: Unpack[PredictOptions]) -> object:
        """Return each row's probability, or one column a class. A missing value gives NaN.

        So does a level that the fit never saw, unless `unseen=` is "average" or "error".
        A Spark or Dask frame gives another, with the columns of `predict_table` after its own.
        """
        if adapter := _frames.cluster(data):
            if self._native.needs_strata():
                raise _native.OddsfitError("a conditional model needs all rows on one machine")
            return adapter.predict(self, data, options)
        native, reading = self._applied(options)
        columns = [values for _, values in native.predict(self._table(data, reading), False)]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict_table(self, data: object, **options: Unpack[PredictOptions]) -> dict[str, Any]:
        """Return the columns that the shell's `predict` writes: probabilities, `label` and more."""
        return self._beside(data, [], options)

    def _beside(
        self, data: object, taken: Iterable[object], options: Mapping[str, object]
    ) -> dict[str, Any]:
        """Return the columns of `predict_table`, under names that are not already `taken`."""
        native, reading = self._applied(options)
        return dict(native.predict_table(self._table(data, reading), [*map(str, taken)]))

    def classify(self, data: object, **options: Unpack[PredictOptions]) -> list[str | None]:
        """Return each row's label, by any threshold, or None for a row with a missing value."""
        native, reading = self._applied(options)
        return native.classify(self._table(data, reading))

    def compare_auc(
        self, other: "Model", data: object, **options: Unpack[EvaluationOptions]
    ) -> Result:
        """Test whether `other` has another AUC in the same rows, by DeLong's paired method."""
        native, rest = self._applied(options)
        judge, reading = _options.split(rest)
        second = other._applied(options)[0]
        return Result(*native.compare_auc(second, self._table(data, reading), judge))

    def evaluate(self, data: object, **options: Unpack[EvaluationOptions]) -> Result:
        """Measure it on rows that have the outcome.

        The options are `thresholds=`, `groups=`, `conf_level=`, `prevalence=`, `unseen=`, and
        `weights=` or `sampling_weights=`.
        """
        native, others = self._applied(options)
        judge, reading = _options.split(others)
        return Result(*native.evaluate(self._table(data, reading), judge))

    def stability(
        self,
        old: object = None,
        new: object = None,
        *,
        by: str | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Result:
        """Measure drift: `stability(new)` from the fitted rows, or `stability(old, new)`.

        It gives the population stability index of the score and of each column, new levels, missing
        shares and, if the new rows have outcomes, their AUC and calibration. With `by`, a column of
        dates, it also gives these for each month.
        """
        if new is None:
            old, new = None, old
        if new is None:
            raise TypeError("stability() needs the new rows")
        earlier = None if old is None else self._table(old, reading)
        monitor = _options.as_json({"by": by})
        return Result(*self._native.stability(earlier, self._table(new, reading), monitor))

    def __repr__(self) -> str:
        return self._native.text()

    def __getstate__(self) -> bytes:
        return self._native.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._native = _native.Model.from_bytes(state)


class Documented(Model):
    """A model that has a report, explanations and exports."""

    def explain(
        self, data: object, *, reasons: int | None = None, **options: Unpack[PredictOptions]
    ) -> dict[str, Any]:
        """Return the columns of `predict_table`, and why each row has its prediction.

        A fit gives `base_value`, the mean log odds of the fitted rows, and `part_<term>`, what each
        term adds to that. They sum to `linear_predictor`. `reason_1` and so on name the terms that
        raise it most, by default three. A scorecard gives its points by variable.
        """
        native, reading = self._applied(options)
        return dict(native.explain(self._table(data, reading), _options.as_json(reasons)))

    def report(
        self, data: object = None, *, by: str | None = None, **reading: Unpack[ReadOptions]
    ) -> Report:
        """Return the report, with the curves and measures of `data` if they are given.

        New rows need no outcome. They are checked for drift, and month by month if `by` names a
        column of dates.
        """
        table = None if data is None else self._table(data, reading)
        return Report(self._native.report(table, _options.as_json({"by": by})))

    def to_sql(
        self,
        dialect: Dialect = "sqlite",
        table: str = "data",
        keep: str | Iterable[str] | None = None,
        unseen: Unseen | None = None,
        *,
        explain: bool = False,
        reasons: int | None = None,
    ) -> str:
        """Return a query that predicts the rows of `table` in "sqlite", "postgres" or "duckdb".

        With `explain=True`, it gives every column that `explain` does.
        """
        native, _ = self._applied({"unseen": unseen})
        query = _options.as_json({"dialect": dialect, "table": table, "keep": keep})
        return native.to_sql(query, explain, _options.as_json(reasons))

    def to_onnx(
        self, unseen: Unseen | None = None, *, explain: bool = False, reasons: int | None = None
    ) -> bytes:
        """Return an ONNX model with an input for each raw column.

        With `explain=True`, it has an output for every column that `explain` gives.
        """
        native, _ = self._applied({"unseen": unseen})
        return native.to_onnx(explain, _options.as_json(reasons))
