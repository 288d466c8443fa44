"""Data frames as the native code takes them: numbers, or codes into a list of levels."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Numbers; or codes, levels and what their order means; or why the column cannot be used.
Column = NDArray[np.float64] | tuple[NDArray[np.uint32], list[str], str] | str

_LARGEST_EXACT = 2**53


@dataclass
class Frame:
    """A table whose columns are converted only when they are asked for."""

    names: list[str]
    rows: int
    column: Callable[[int], Column]


def _unusable(kind: object) -> str:
    return f"has the type {kind}; turn it into numbers or text, or leave it out of the formula"


def _level(value: object) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return format(value, ".0f") if whole else str(value)


def _labels(codes: Any, levels: Iterable[object], order: str = "arbitrary") -> Column:
    """A code of -1 wraps round to the one that means a missing value."""
    return np.asarray(codes).astype(np.uint32), [_level(level) for level in levels], order


def _is_missing(value: Any) -> bool:
    return value is None or (str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str))


def _from_objects(codes: NDArray[np.intp], values: list[Any]) -> Column:
    """Codes into distinct Python objects, which may all be numbers."""
    numeric = [not isinstance(v, str | bool | np.bool_) and hasattr(v, "__float__") for v in values]
    if all(numeric):
        return np.array([*map(float, values), np.nan])[codes]
    if any(numeric):
        word = numeric.index(False)
        position = int(np.argmax(codes == word))
        return (
            f"mixes numbers with {values[word]!r}, first in row {position + 1} (position "
            f"{position}); correct it, or convert the column to text"
        )
    odd = next((v for v in values if not isinstance(v, str | bool | np.bool_)), None)
    return _labels(codes, values) if odd is None else _unusable(type(odd).__name__)


def _from_numpy(values: Any) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    kind = array.dtype.kind
    if array.ndim != 1:
        return f"has {array.ndim} dimensions; give it one value a row"
    if kind == "b":
        return _labels(array, [False, True], "ranked")
    if kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > _LARGEST_EXACT:
        levels, codes = np.unique(array, return_inverse=True)
        return _labels(codes, levels, "ranked")
    if kind in "iuf":
        return np.require(array, np.float64, ["C", "A"])
    if kind not in "OUST":
        return _unusable(array.dtype)
    places: dict[Any, int] = {}
    found = [
        -1 if _is_missing(v) else places.setdefault(v, len(places))
        for v in (array.astype(str) if kind == "S" else array).tolist()
    ]
    return _from_objects(np.array(found, dtype=np.intp), list(places))


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if dtype.name == "category":
        order = "ranked" if dtype.ordered else "declared"
        return _labels(series.array.codes, dtype.categories, order)
    if dtype.kind in "biuf" and (isinstance(dtype, np.dtype) or not series.hasnans):
        return _from_numpy(series.to_numpy())
    if dtype.kind in "iuf":
        return _from_numpy(series.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "mMc":
        return _unusable(dtype)
    codes, values = series.factorize()
    return _from_objects(codes, list(values))


def _from_polars(series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype.is_numeric() or dtype == pl.Null:
        return _from_numpy((series if dtype.is_integer() else series.cast(pl.Float64)).to_numpy())
    if dtype not in (pl.Enum, pl.Categorical, pl.String, pl.Boolean):
        return _unusable(dtype)
    if dtype == pl.Boolean:
        return _labels(series.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True], "ranked")
    order = "ranked" if dtype == pl.Enum else "arbitrary"
    if dtype != pl.Enum:
        series = series.cast(pl.Enum(series.drop_nulls().unique().cast(pl.String).sort()))
    codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return _labels(codes, series.dtype.categories, order)


def _library(value: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def _from_any(values: Any) -> Column:
    if "pandas" in _library(values):
        import pandas as pd

        return _from_pandas(pd.Series(values))
    return _from_polars(values) if "polars" in _library(values) else _from_numpy(values)


def cluster(data: object) -> Any:
    """Return the adapter for a Spark or a Dask frame, and None for anything else."""
    if "pyspark" in _library(data) and hasattr(data, "mapInArrow"):
        return import_module("oddsfit._spark")
    if "dask" in _library(data) and hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return import_module("oddsfit._dask")
    return None


def table(data: Any, reading: Mapping[str, object]) -> object:
    """Return `data` as a path with its reading options, a `Frame`, or an Arrow stream."""
    if isinstance(data, str | os.PathLike):
        sheet = {} if reading.get("sheet") is None else {"sheet": str(reading["sheet"])}
        return os.fspath(data), json.dumps({**reading, **sheet})
    if reading:
        raise TypeError(f"`{next(iter(reading))}=` is for reading a file, and the data are not one")
    if cluster(data):
        raise TypeError(
            "only `fit` and `predict` take a Spark or Dask frame; collect its rows first"
        )
    if isinstance(data, Mapping):
        columns = list(data.values())
        rows = len(columns[0]) if columns else 0
        return Frame([str(name) for name in data], rows, lambda at: _from_any(columns[at]))
    if "pandas" in _library(data) and hasattr(data, "columns"):
        names = [str(name) for name in data.columns]
        # Finding a column by its label takes a third of the time that `iloc` does.
        labels = list(data.columns) if data.columns.is_unique and data.columns.nlevels == 1 else []
        return Frame(
            names,
            len(data),
            lambda at: _from_pandas(data[labels[at]] if labels else data.iloc[:, at]),
        )
    if "polars" in _library(data) and hasattr(data, "lazy"):
        frame = data.collect() if hasattr(data, "collect") else data
        return Frame(frame.columns, frame.height, lambda at: _from_polars(frame.to_series(at)))
    if hasattr(data, "__arrow_c_stream__"):
        return data.__arrow_c_stream__()
    raise TypeError(
        "the data must be a path, a pandas, Polars or Arrow table, or a dict of "
        f"columns, not {type(data).__name__}; for a matrix, use oddsfit.LogisticRegression"
    )
