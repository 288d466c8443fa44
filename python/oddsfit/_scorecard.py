"""Credit and clinical scorecards."""

from collections.abc import Iterable, Mapping
from os import PathLike

from oddsfit import _frames, _native, _options
from oddsfit import _keywords as kw
from oddsfit._model import Documented
from oddsfit._options import Unpack
from oddsfit._results import Result


class Scorecard(Documented):
    """Whole points for each bin of each variable. `predict_table` gives scores and reasons."""

    __module__ = "oddsfit"

    def to_csv(self) -> str:
        """Return the points as CSV."""
        return self._native.table("csv")

    def performance(self, data: object, **options: Unpack[kw.PredictOptions]) -> Result:
        """Return Gini, the rating bands and the cut-off table of rows that have the outcome."""
        native, reading = self._applied(options)
        return Result(*_native.performance(native, self._table(data, reading)))


@_options.with_hints
def scorecard(
    formula: str,
    data: object,
    *,
    report: str | PathLike[str] | None = None,
    threads: int | None = None,
    # scripts/write-keywords writes the rest, and the docstring's Other Parameters.
    positive: kw.Label | None = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    prevalence: float | None = None,
    min_bin_size: float | None = None,
    monotone: bool | None = None,
    special: Mapping[str, kw.Labels] | None = None,
    cuts: Mapping[str, float | Iterable[float]] | None = None,
    base_score: float | None = None,
    base_odds: float | None = None,
    pdo: float | None = None,
    reasons: int | None = None,
    threshold: float | None = None,
    direction: kw.Direction | Mapping[str, kw.Direction] | None = None,
    max_bins: int | Mapping[str, int] | None = None,
    label_groups: Mapping[str, Iterable[kw.Labels]] | None = None,
    order: Mapping[str, kw.Labels] | None = None,
    missing_bin: str | Mapping[str, kw.Label] | None = None,
    unseen_bin: str | Mapping[str, kw.Label] | None = None,
    screening_level: float | None = None,
    min_iv: float | None = None,
    max_correlation: float | None = None,
    max_p_value: float | None = None,
    force: str | Iterable[str] | None = None,
    bands: float | Iterable[float] | None = None,
    validate: kw.Validate | None = None,
    folds: str | None = None,
    time: str | None = None,
    cv_folds: int | None = None,
    resamples: int | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotes: kw.Quotes | None = None,
    decimal: kw.Decimal | None = None,
    date_order: kw.DateOrder | None = None,
    skip: int | None = None,
    header_rows: int | None = None,
    missing: kw.Labels | Mapping[str, kw.Labels] | None = None,
    similar_labels: kw.SimilarLabels | None = None,
    keep_totals: bool | None = None,
    sheet: str | int | None = None,
) -> Scorecard:
    """Bin each variable of a formula, and give each bin its points.

    Parameters
    ----------
    formula : str
        The outcome and the variables, such as "bad ~ . - id".
    data : path, dict of columns, or pandas, Polars or Arrow table
        The rows. The options from `encoding` on say how they are read.
    report : path
        Where to write the HTML report.
    threads : int
        The most threads to use. The default is one a core.

    Other Parameters
    ----------------
    positive : label
        The label that costs points. The default is one such as `bad`, `yes` or `1`, or else a much
        rarer one.
    weights : str
        A column of frequency weights.
    sampling_weights : str
        A column of survey or inverse-probability weights, whose scale does not matter.
    prevalence : float
        The share of events in the population, for a sample that has more or fewer.
    min_bin_size : float
        The least share of all rows in an ordinary bin. The default is 0.05, but for a rare bin that
        clearly differs.
    monotone : bool
        Whether a number's bins must rise or fall throughout, as they must by default.
    special : Mapping[str, label | Iterable[label]]
        By variable, values that get bins of their own.
    cuts : Mapping[str, float | Iterable[float]]
        By variable, the cut points to use.
    base_score : float
        The score at the base odds. The default is 600.
    base_odds : float
        The odds against the positive label at that score. The default is 50.
    pdo : float
        The points that double those odds. The default is 20.
    reasons : int
        The number of reasons that each row gets. The default is 3.
    threshold : float
        The least probability that is labelled positive. The default is one half.
    direction : Direction | Mapping[str, Direction]
        By variable, which way the event rate goes as it grows: `rising`, `falling`, `monotone` or
        `free`. The name `.` stands for all others.
    max_bins : int | Mapping[str, int]
        By variable, the most ordinary bins. The name `.` stands for all others.
    label_groups : Mapping[str, Iterable[label | Iterable[label]]]
        By variable, groups of labels, each of which is one bin.
    order : Mapping[str, label | Iterable[label]]
        By variable, its labels from lowest to highest. Only neighbours then share a bin.
    missing_bin : str | Mapping[str, label]
        By variable, how a missing value is scored: `separate`, the default, `average`, `worst`,
        `best`, or as a given value. The name `.` stands for all others.
    unseen_bin : str | Mapping[str, label]
        By variable, how an unseen label is scored: `average`, `worst`, `best`, `missing`, or as a
        given label. The name `.` stands for all others.
    screening_level : float
        A variable is left out if noise would part the outcomes as well more often than this. The
        default is 0.01, and 1 leaves none out.
    min_iv : float
        The least information value of a variable.
    max_correlation : float
        The greatest correlation between two variables' weights of evidence. The less informative is
        left out.
    max_p_value : float
        The greatest p-value of a coefficient. Variables are left out one by one, the least
        significant first.
    force : str | Iterable[str]
        Variables that stay whatever the selection finds.
    bands : float | Iterable[float]
        The rising scores at which rating bands begin. Each row then gets a `band`, of which A is
        the best.
    validate : {"cv", "bootstrap", "forward"}
        Measures the scorecard on resampled rows, with binning and selection repeated in each
        resample.
        - "cv": Each row is predicted by a fit without its fold.
        - "bootstrap": The training rows' measures, less their optimism in bootstrap samples.
        - "forward": Each period of `time` is predicted by a fit to the earlier ones.
    folds : str
        A column that gives each row's fold.
    time : str
        A column of dates or numbers that puts the rows in order, for validation forward in time.
    cv_folds : int
        The number of folds, if they are drawn. The default is 10, or 5 forward in time.
    resamples : int
        The number of bootstrap samples. The default is 200.
    seed : int
        Seeds the folds and the bootstrap samples.
    encoding : str
        The text encoding, if it is not UTF-8 and there is no byte-order mark.
    delimiter : str
        What separates cells: one character, or `tab`.
    quotes : {"standard", "none"}
        What quotes mean. By default they are standard, unless they seem to swallow whole rows.
        - "standard": It opens a cell that runs to the closing quote, over any delimiters and line
          ends.
        - "none": Nothing: it is text.
    decimal : {".", "point", ",", "comma"}
        The decimal mark.
        - ".": 1,234.5
        - "point": 1,234.5
        - ",": 1.234,5
        - "comma": 1.234,5
    date_order : {"dmy", "mdy", "ymd"}
        The order of the parts of a date such as `01/02/2024` or `01/02/24`. By default, its column
        must show it.
        - "dmy": Day, month and year.
        - "mdy": Month, day and year.
        - "ymd": Year, month and day.
    skip : int
        The number of lines above the header.
    header_rows : int
        The number of rows in the header, of which the first has the names.
    missing : label | Iterable[label] | Mapping[str, label | Iterable[label]]
        More codes for a missing value: one, a list, or a dict of them by column. An empty list
        switches off the usual spellings, such as `NA`.
    similar_labels : {"merge", "keep"}
        What to do with labels that differ only by case or width.
        - "merge": They are typing errors: use the commonest spelling.
        - "keep": They are different levels, as genotypes `Aa` and `aa` are.
    keep_totals : bool
        Whether a row that holds the sums of the others is an observation all the same.
    sheet : str | int
        A workbook's sheet, by its name or by its number from 1.
    """
    spec, reading = _options.split(_options.chosen(locals(), without=["data", "report"]))
    native = _native.scorecard(_frames.table(data, reading), spec, report)
    native.warn()
    return Scorecard(native)
