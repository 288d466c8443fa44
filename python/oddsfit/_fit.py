"""Formula fits."""

import json
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddsfit import _frames, _native
from oddsfit._results import Result, is_about_separation, warn


class Fit:
    """A fitted model. It prints as its table, and holds no training rows.

    Methods that take `data` accept whatever `fit` does, and the same options for reading a file.
    """

    def __init__(self, native: _native.Fit) -> None:
        self._native = native

    def to_dict(self) -> dict[str, Any]:
        """Return everything that the fit reports, as the shell's `--json` does."""
        return dict(json.loads(self._native.summary()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. An existing file is replaced whole, or not at all."""
        self._native.save(path)

    def predict(self, data: object, **reading: object) -> NDArray[np.float64]:
        """Return each row's probability, or one column a class. A row with a gap gets NaN."""
        columns = [
            values for _, values in self._native.predict(_frames.table(data, reading), False)
        ]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict_interval(self, data: object, **reading: object) -> dict[str, NDArray[np.float64]]:
        """Return the columns `probability`, `lower` and `upper`, for each class if several."""
        return dict(self._native.predict(_frames.table(data, reading), True))

    def classify(self, data: object, **reading: object) -> list[str | None]:
        """Return each row's likeliest label, or None for a row with a gap."""
        return self._native.classify(_frames.table(data, reading))

    def effects(self, data: object, **reading: object) -> Result:
        """Return marginal effects, risk differences and risk ratios, averaged over `data`."""
        return Result(*self._native.effects(_frames.table(data, reading)))

    def shares(self, data: object, **reading: object) -> Result:
        """Return a choice model's shares in `data`, and their elasticities."""
        return Result(*self._native.shares(_frames.table(data, reading)))

    def diagnostics(self, data: object, **reading: object) -> Result:
        """Return the fitted data's residuals, leverages, influence and variance inflation."""
        columns, inflation, text = self._native.diagnostics(_frames.table(data, reading))
        return Result({**dict(columns), "variance_inflation": json.loads(inflation)}, text)

    def contrasts(self, *contrasts: str) -> Result:
        """Estimate sums of coefficients, such as "race[white] - race[other]", and test them."""
        return Result(*self._native.contrasts(contrasts))

    def ratio(self, numerator: str, denominator: str) -> Result:
        """Estimate a ratio of coefficients, with Fieller's interval."""
        return Result(*self._native.ratio(numerator, denominator))

    def compare(self, other: "Fit") -> Result:
        """Test this model against a nested one by their likelihood ratio."""
        return Result(*self._native.compare(other._native))

    def __repr__(self) -> str:
        return self._native.text()

    def _repr_html_(self) -> str:
        return self._native.html()

    def __getstate__(self) -> str:
        return self._native.to_json()

    def __setstate__(self, text: str) -> None:
        self._native = _native.Fit.from_json(text)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def fit(formula: str | None, data: object, **options: Any) -> Fit:
    """Fit a model given by an R-style formula, such as "low ~ age + race".

    `data` is a path, a pandas, Polars or Arrow table, or a dict of columns. With None for the
    formula, it is the path of a libsvm file. The options are those of `oddsfit fit --help`, with
    underscores for dashes: `family=`, `weights=`, `ci=`, `penalty=`, `l1_ratio=` and so on.
    """
    if formula is not None and not isinstance(formula, str):
        raise TypeError('the formula comes first, as in oddsfit.fit("y ~ x", data)')
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in _frames.READING_OPTIONS if name in options}
    for name in options.keys() & {
        "weights",
        "sampling_weights",
        "offset",
        "strata",
        "cluster",
        "folds",
    }:
        if not isinstance(options[name], str):
            raise TypeError(f"`{name}=` takes the name of a column; add the values to the data")
    for name in options.keys() & {"positive", "baseline", "iia_test"}:
        options[name] = str(options[name])
    if "levels" in options:
        levels = options["levels"]
        options["levels"] = levels.split(",") if isinstance(levels, str) else [*map(str, levels)]
    spec = json.dumps(options, default=_plain, allow_nan=False)
    native = _native.Fit(formula, _frames.table(data, reading), spec)
    # The table shows every warning. This one changes the method, so a script must hear of it too.
    if options.get("method", "auto") == "auto":
        warn(filter(is_about_separation, native.warnings()), stacklevel=2)
    return Fit(native)


def load(path: str | PathLike[str]) -> Fit:
    """Read a model file, from `Fit.save` or from the shell."""
    return Fit(_native.Fit.load(path))
