"""Formula fits."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from oddsfit import _frames, _native, _options
from oddsfit import _keywords as kw
from oddsfit._model import Documented
from oddsfit._named import NamedMatrix, NamedValues
from oddsfit._options import Unpack
from oddsfit._report import Margins
from oddsfit._results import Result


class Fit(Documented):
    """A fitted formula. It prints as its table, and holds no training rows.

    Methods that take `data` accept whatever `fit` does, and the same options for reading a file.
    """

    __module__ = "oddsfit"

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return self.to_dict()

    def _number(self, field: str) -> float:
        return math.nan if (value := self._summary[field]) is None else float(value)

    def _by_term(self, *fields: str) -> NamedValues[Any]:
        table = dict(self._native.term_columns())
        columns = [table[field] for field in fields]
        return NamedValues(self.terms, np.column_stack(columns) if columns[1:] else columns[0])

    @property
    def terms(self) -> list[str]:
        """The names of the coefficients, in order. With several classes, each is `class/name`."""
        return self._native.term_names()

    @cached_property
    def coef(self) -> NamedValues[float]:
        """The estimates, by name or as an array. A term that has none, if aliased say, is NaN."""
        return self._by_term("estimate")

    @cached_property
    def vcov(self) -> NamedMatrix:
        """The covariance of `coef` on the data's own scale, robust or clustered if the errors are.

        A cell is NaN if either term has no standard error, or if their classes were fitted apart.
        A penalized fit has no covariance, and raises `OddsfitError`.
        """
        return NamedMatrix(self.terms, self._native.covariance())

    @cached_property
    def std_error(self) -> NamedValues[float]:
        """The standard errors, with NaN where there is none, as in a penalized fit."""
        return self._by_term("std_error")

    @cached_property
    def z(self) -> NamedValues[float]:
        """Each estimate over its standard error."""
        return self._by_term("z")

    @cached_property
    def p_values(self) -> NamedValues[float]:
        """The two-sided p-values of the printed table."""
        return self._by_term("p_value")

    @cached_property
    def conf_int(self) -> NamedValues[tuple[float, float]]:
        """Each coefficient's lower and upper bound, by the fit's `ci=` and `conf_level=`."""
        return self._by_term("ci_lower", "ci_upper")

    @cached_property
    def odds_ratios(self) -> NamedValues[float]:
        """The odds ratios, for any `per=`. A term that has none, such as an intercept, is NaN."""
        return self._by_term("odds_ratio")

    @cached_property
    def odds_ratio_conf_int(self) -> NamedValues[tuple[float, float]]:
        """Each odds ratio's lower and upper bound."""
        return self._by_term("odds_ratio_lower", "odds_ratio_upper")

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return str(self._summary["formula"])

    @property
    def family(self) -> kw.Family:
        """The kind of outcome."""
        return cast(kw.Family, self._summary["family"])

    @property
    def link(self) -> kw.Link:
        """The link function."""
        return cast(kw.Link, self._summary["link"])

    @property
    def method(self) -> kw.Method:
        """The method that was used, which is never "auto"."""
        return cast(kw.Method, self._summary["method"])

    @property
    def classes(self) -> list[str]:
        """The outcome's classes, levels or labels."""
        return list(self._summary["classes"])

    @property
    def positive(self) -> str | None:
        """The label that is modelled, if there is one."""
        return cast(str | None, self._summary["positive"])

    @property
    def n(self) -> float:
        """The number of rows used, or the sum of their frequency weights."""
        return cast(float, self._summary["n"])

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return int(self._summary["n_dropped"])

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood, with binomial coefficients for grouped counts."""
        return self._number("log_likelihood")

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self._number("deviance")

    @property
    def null_deviance(self) -> float:
        """The deviance of the intercept and any offset."""
        return self._number("null_deviance")

    @property
    def aic(self) -> float:
        """Akaike's criterion. It is NaN with a penalty or with sampling weights."""
        return self._number("aic")

    @property
    def bic(self) -> float:
        """Schwarz's criterion. It is NaN with a penalty or with sampling weights."""
        return self._number("bic")

    @property
    def converged(self) -> bool:
        """Whether the solver reached the optimum."""
        return bool(self._summary["convergence"]["converged"])

    @property
    def separation(self) -> kw.Separation | None:
        """Whether the outcomes are separated. A penalized fit does not check, and has None."""
        return cast(kw.Separation | None, self._summary["separation"])

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting the fit, as the printed table puts it."""
        return list(self._summary["warnings"])

    @property
    def warning_codes(self) -> list[str]:
        """A stable code for each of `warnings`, such as "aliased"."""
        return list(self._summary["warning_codes"])

    def to_frame(self) -> Any:
        """Return the coefficients as a pandas data frame."""
        import pandas as pd

        return pd.DataFrame(dict(self._native.term_columns()))

    def to_csv(self) -> str:
        """Return the coefficients as CSV, with every digit."""
        return self._native.table("csv")

    def to_markdown(self) -> str:
        """Return the printed table of coefficients as Markdown."""
        return self._native.table("markdown")

    def with_threshold(self, data: object = None, **options: Unpack[kw.ThresholdOptions]) -> "Fit":
        """Return the same model with another threshold.

        Give `threshold=`; or `cost_false_alarm=` and `cost_miss=`; or `data`, and a `recall=` or a
        `precision=` to reach in them.
        """
        rule, reading = _options.split(options)
        return Fit(
            self._native.with_threshold(None if data is None else self._table(data, reading), rule)
        )

    def predict_interval(
        self, data: object, **options: Unpack[kw.PredictOptions]
    ) -> dict[str, NDArray[np.float64]]:
        """Return the columns `probability`, `lower` and `upper`, for each class if several."""
        native, reading = self._applied(options)
        return dict(native.predict(_frames.table(data, reading), True))

    def effects(self, data: object, **reading: Unpack[kw.ReadOptions]) -> Result:
        """Return marginal effects, risk differences and risk ratios, averaged over `data`."""
        return Result(*self._native.effects(_frames.table(data, reading)))

    def margins(
        self,
        data: object,
        *,
        at: str | Sequence[str] | Mapping[str, kw.Labels | None] | None = None,
        by: str | Sequence[str] | None = None,
        reference: kw.Label | None = None,
        pairwise: bool = False,
        adjust: Literal["none", "holm", "bonferroni"] | None = None,
        **reading: Unpack[kw.ReadOptions],
    ) -> Margins:
        """Return adjusted risks in `data`, with their differences, ratios and odds ratios.

        Every row is given each value of `at` in turn, as in `at="race"` or `at={"age": [30, 50]}`,
        within the subgroups of `by`. The first column's values are compared with `reference`, or
        `pairwise`, which `adjust` corrects by Holm's method unless it says otherwise.
        """
        spec = {"at": at, "by": by, "reference": reference, "pairwise": pairwise, "adjust": adjust}
        return Margins(*self._native.margins(_frames.table(data, reading), _options.as_json(spec)))

    def effective_doses(
        self,
        data: object,
        column: str,
        *,
        risks: float | Iterable[float] | None = None,
        by: str | Sequence[str] | None = None,
        **reading: Unpack[kw.ReadOptions],
    ) -> Result:
        """Return the values of `column` that reach the `risks`, by default the ED50 and ED90."""
        table, spec = _frames.table(data, reading), _options.as_json({"risks": risks, "by": by})
        return Result(*self._native.effective_doses(table, column, spec))

    def wald_tests(self) -> Result:
        """Test each term, and each spline's non-linear part, by the fit's own covariance."""
        return Result(*self._native.wald_tests())

    def shares(self, data: object, **reading: Unpack[kw.ReadOptions]) -> Result:
        """Return a choice model's shares in `data`, and their elasticities."""
        return Result(*self._native.shares(_frames.table(data, reading)))

    def diagnostics(self, data: object, **reading: Unpack[kw.ReadOptions]) -> Result:
        """Return the fitted data's residuals, leverages, influence and variance inflation."""
        columns, inflation, text = self._native.diagnostics(_frames.table(data, reading))
        return Result({**dict(columns), "variance_inflation": json.loads(inflation)}, text)

    def contrasts(self, *contrasts: str) -> Result:
        """Estimate sums of coefficients, such as "race[white] - race[other]", and test them."""
        return Result(*self._native.contrasts(contrasts))

    def ratio(self, numerator: str, denominator: str) -> Result:
        """Estimate a ratio of coefficients, with Fieller's interval."""
        return Result(*self._native.ratio(numerator, denominator))

    def draws(self) -> NDArray[np.float64]:
        """Return a Bayesian fit's draws, shaped (chain, draw, coefficient) as ArviZ takes them."""
        values, shape = self._native.draws()
        return values.reshape(shape)

    def loo(self, data: object, *others: "Fit", **reading: Unpack[kw.ReadOptions]) -> Result:
        """Cross-validate this Bayesian fit and any `others` by PSIS-LOO, on the fitted `data`."""
        models = [other._native for other in others]
        return Result(*self._native.loo(_frames.table(data, reading), models))

    def group_effects(self) -> Result:
        """Return each group's own effects, with their intervals, in a model with random effects."""
        return Result(*self._native.group_effects())

    def compare(self, other: "Fit") -> Result:
        """Test this model against a nested one by their likelihood ratio."""
        return Result(*self._native.compare(other._native))

    def _repr_html_(self) -> str:
        return self._native.table("html")


@_options.with_hints
def fit(
    formula: str | None,
    data: object,
    *,
    report: str | PathLike[str] | None = None,
    # scripts/write-keywords writes the rest, and the docstring's Other Parameters.
    family: kw.Family | None = None,
    link: kw.Link | None = None,
    positive: kw.Label | None = None,
    baseline: kw.Label | None = None,
    levels: kw.Labels | None = None,
    nominal: str | Sequence[str] | None = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    offset: str | None = None,
    strata: str | Sequence[str] | None = None,
    alternative: str | None = None,
    nests: str | None = None,
    dissimilarity: Mapping[str, float] | None = None,
    lognormal: str | Sequence[str] | None = None,
    simulation_draws: int | None = None,
    cluster: str | Sequence[str] | None = None,
    correlation: kw.Correlation | None = None,
    second_cluster: str | Sequence[str] | None = None,
    survey_strata: str | Sequence[str] | None = None,
    fpc: str | None = None,
    single_unit: kw.SingleUnit | None = None,
    replicate_weights: str | Sequence[str] | None = None,
    replicate_scale: float | None = None,
    subset: str | None = None,
    absorb: str | Sequence[str] | None = None,
    on_missing: kw.OnMissing | None = None,
    impute: int | None = None,
    auxiliary: str | Sequence[str] | None = None,
    imputation: str | None = None,
    min_level_count: int | None = None,
    method: kw.Method | None = None,
    draws: int | None = None,
    prior: kw.Prior | None = None,
    prior_centre: Mapping[str, float] | None = None,
    prior_scale: Mapping[str, float] | None = None,
    quadrature: int | None = None,
    term: str | None = None,
    correction: kw.Correction | None = None,
    ci: kw.Ci | None = None,
    conf_level: float | None = None,
    covariance: kw.Covariance | None = None,
    lr_tests: bool | None = None,
    wald_tests: bool | None = None,
    proportional_odds_test: bool | None = None,
    iia_test: kw.Label | None = None,
    per: Mapping[str, float | Literal["sd"]] | None = None,
    prevalence: float | None = None,
    penalty: float | Literal["cv"] | None = None,
    l1_ratio: float | None = None,
    standardize: bool | None = None,
    penalty_factors: Mapping[str, float] | None = None,
    lower: Mapping[str, float] | None = None,
    upper: Mapping[str, float] | None = None,
    penalties: float | Iterable[float] | None = None,
    folds: str | None = None,
    cv_folds: int | None = None,
    cv_rule: kw.CvRule | None = None,
    label_smoothing: float | None = None,
    study: kw.Study | None = None,
    validate: kw.Validate | None = None,
    time: str | None = None,
    resamples: int | None = None,
    threshold: float | None = None,
    cost_false_alarm: float | None = None,
    cost_miss: float | None = None,
    recall: float | None = None,
    precision: float | None = None,
    solver: kw.Solver | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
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
) -> Fit:
    """Fit a logistic regression or one of its relatives.

    Every option may be left out, or given as None, for its default.

    Parameters
    ----------
    formula : str or None
        An R-style formula, such as "low ~ age + race", or None if `data` is a libsvm file.
    data : path, dict of columns, or pandas, Polars, Arrow, Spark or Dask table
        The rows. The options from `encoding` on say how they are read.
    report : path
        Where to write the HTML report.

    Returns
    -------
    Fit
        It prints as its table, and has `coef`, `vcov`, `aic`, `predict` and more.

    Other Parameters
    ----------------
    family : {"binary", "multinomial", "one-vs-rest", "multilabel", "ordinal", "conditional"}
        The kind of outcome. The default is binary.
        - "binary": Two labels, or `cbind(successes, failures)`.
        - "multinomial": One of several classes, or `cbind` of each class's count or share.
        - "one-vs-rest": One of several classes, each against all the others.
        - "multilabel": `cbind` of several yes-or-no outcomes.
        - "ordinal": One of several ordered levels.
        - "conditional": Cases within matched sets, or choices within choice sets.
    link : {"logit", "probit", "cloglog"}
        How the linear predictor becomes a probability. The default is the logit.
        - "logit": Log odds.
        - "probit": The normal quantile.
        - "cloglog": The complementary log-log: log cumulative hazard.
    positive : label
        The label that is modelled. The default is true or yes, or else the last in declared,
        numeric or byte order.
    baseline : label
        The class that a multinomial model compares the others with. The default is the first.
    levels : label | Iterable[label]
        The levels of an ordinal outcome, lowest first.
    nominal : str | Sequence[str]
        The terms of an ordinal model that get a slope for each cut point, which makes the odds
        partially proportional.
    weights : str
        A column of frequencies: a weight of 3 is three rows.
    sampling_weights : str
        A column of survey or inverse-probability weights. Errors are robust, and their scale does
        not matter.
    offset : str
        A column that is added to the linear predictor.
    strata : str | Sequence[str]
        The column, or the columns together, that name each row's matched set or choice set.
    alternative : str
        The column that names each row's alternative in a choice set.
    nests : str
        The column that names each alternative's nest, for a nested logit.
    dissimilarity : Mapping[str, float]
        Dissimilarities that are given and not estimated, by nest.
    lognormal : str | Sequence[str]
        The random coefficients of a mixed logit that are log-normal, and so have one sign for
        everyone.
    simulation_draws : int
        The draws a person in a mixed logit. The default is an exact integral for up to three
        coefficients, and else enough for an error under a tenth of each standard error.
    cluster : str | Sequence[str]
        A column, or several, whose equal values mark dependent rows. They get clustered errors, or
        share a fold.
    correlation : {"independence", "exchangeable", "ar1", "unstructured"}
        The working correlation within `cluster`, for generalized estimating equations.
        - "independence": Not at all.
        - "exchangeable": All pairs alike.
        - "ar1": By one correlation to the power of the occasions between them.
        - "unstructured": By a correlation for each pair of occasions.
    second_cluster : str | Sequence[str]
        A second grouping that crosses `cluster`, such as years beside firms, for two-way clustered
        errors.
    survey_strata : str | Sequence[str]
        The column, or the columns together, that name a survey's strata. `cluster` then names the
        sampling units within them.
    fpc : str
        The column with each stratum's number of units in the population, or the share of them that
        was sampled.
    single_unit : {"certainty", "centered", "scaled"}
        What a stratum with one sampling unit adds to the variance. By default it is an error.
        - "certainty": Nothing, as the unit was sure to be chosen.
        - "centered": The unit's squared distance from the mean of all units, which errs on the
          large side.
        - "scaled": The average of the other strata.
    replicate_weights : str | Sequence[str]
        A survey's columns of replicate weights, as names or patterns such as `rep*`.
    replicate_scale : float
        The factor on the replicates' sum of squares, which the survey's documentation gives.
    subset : str
        The condition, written as inside `I()`, that rows must meet. In a survey it is a domain, and
        the design is kept.
    absorb : str | Sequence[str]
        Factors that are fitted but not shown. They may have millions of levels.
    on_missing : {"drop", "fill"}
        What is done with rows that lack a value. By default they are left out, unless that loses
        over half of all.
        - "drop": They are left out, however many they are.
        - "fill": A number gets its median and an indicator, and a label a level of its own. A row
          without an outcome is left out.
    impute : int
        The number of imputations of the missing values to make, fit and pool.
    auxiliary : str | Sequence[str]
        More columns that predict the missing values, and are not in the model.
    imputation : str
        The column that numbers the copies of a table that was imputed elsewhere. Their fits are
        pooled.
    min_level_count : int
        The fewest rows of a level. Rarer ones are pooled as `(other)`, which also scores any that
        are new.
    method : {"auto", "mle", "firth", "cauchy", "exact", "bayes"}
        How coefficients are estimated without a penalty.
        - "auto": Maximum likelihood where that exists, and else Firth's fit.
        - "mle": Maximum likelihood, or its limit.
        - "firth": Firth's penalized likelihood.
        - "cauchy": The posterior mode under Cauchy priors.
        - "exact": Exact conditional inference.
        - "bayes": Draws from the full posterior.
    draws : int
        The posterior draws in all. The default is 4,000, or more if the diagnostics need them.
    prior : {"t", "normal", "cauchy"}
        The shape of the coefficients' priors. The default is Student's t with 7 degrees of freedom.
        - "t": Student's t with 7 degrees of freedom.
        - "normal": The normal distribution.
        - "cauchy": Cauchy's, whose tails are so heavy that a separated term may have no posterior
          mean.
    prior_centre : Mapping[str, float]
        The centres of priors, by term. The default is 0.
    prior_scale : Mapping[str, float]
        The scales of priors, by term, for one unit of its column. The default is 2.5 for two
        standard deviations, or for the gap between two values.
    quadrature : int
        The points a dimension in the integral over random effects, where 1 is Laplace's
        approximation. The default is enough for the true likelihood, where that can be had.
    term : str
        The term that exact inference is about. The default is each in turn.
    correction : {"none", "flic", "flac"}
        How Firth's fit predicts. The default is FLIC after an automatic switch, and else no
        correction.
        - "none": With its own coefficients, which overstate rare events.
        - "flic": With the intercept refitted by maximum likelihood.
        - "flac": With all coefficients refitted to the data plus Firth's pseudo-rows and their
          indicator.
    ci : {"wald", "profile"}
        How intervals are found. The default is Wald's, or the profile for Firth's fit.
        - "wald": From the standard error.
        - "profile": From the profile likelihood.
    conf_level : float
        The confidence level of every interval. The default is 0.95.
    covariance : {"model", "hc0", "hc1", "hc3", "cluster", "design", "dispersion"}
        Where standard errors come from. With clusters, the default is HC3 below 50 of them and else
        HC1.
        - "model": The inverse information.
        - "hc0": The sandwich.
        - "hc1": The sandwich times n/(n - k), or with G clusters times G/(G - 1).
        - "hc3": The sandwich with each row's or cluster's gradient inflated by its leverage.
        - "cluster": A sandwich of cluster sums. As an option, it is that of HC1.
        - "design": A survey's design, by linearization or replicate weights. The options of a
          survey imply it.
        - "dispersion": For grouped counts, the inverse information times Pearson's dispersion.
    lr_tests : bool
        Whether to test each term by its likelihood ratio.
    wald_tests : bool
        Whether to give Wald's test of each term, and of each spline's non-linear part, under any
        kind of errors.
    proportional_odds_test : bool
        Whether to test an ordinal model's assumption of proportional odds.
    iia_test : label
        An alternative to leave out in a test of the independence of irrelevant alternatives.
    per : Mapping[str, float | Literal["sd"]]
        The changes, by term, that odds ratios are for.
    prevalence : float
        The share of events in the population, for a sample that has more or fewer.
    penalty : float | Literal["cv"]
        The strength λ of an elastic-net penalty on the mean loss.
    l1_ratio : float
        The lasso's share of the penalty: 0, the default, is ridge.
    standardize : bool
        Whether the penalty acts on standardized columns, as it does by default.
    penalty_factors : Mapping[str, float]
        Multipliers of the penalty, by term. 0 keeps a term unpenalized.
    lower : Mapping[str, float]
        The least values of coefficients, by term. None may be above 0.
    upper : Mapping[str, float]
        The greatest values of coefficients, by term. None may be below 0.
    penalties : float | Iterable[float]
        The values of λ that cross-validation tries.
    folds : str
        A column that gives each row's fold.
    cv_folds : int
        The number of folds, if they are drawn. The default is 10, or 5 forward in time.
    cv_rule : {"min", "1se"}
        Which penalty cross-validation picks.
        - "min": The one with the least deviance.
        - "1se": The largest within one standard error of that.
    label_smoothing : float
        The share of each multinomial target that is spread over all classes.
    study : {"association", "prediction"}
        What the model is for, which decides what its report shows. The default follows from the
        formula and the options.
        - "association": To estimate how the terms go with the outcome.
        - "prediction": To predict the outcome of new rows.
    validate : {"cv", "bootstrap", "forward"}
        Measures the model on resampled rows, with the whole fit repeated in each resample.
        - "cv": Each row is predicted by a fit without its fold.
        - "bootstrap": The training rows' measures, less their optimism in bootstrap samples.
        - "forward": Each period of `time` is predicted by a fit to the earlier ones.
    time : str
        The column of dates or numbers that puts the rows in order, for forward validation or as the
        occasions of a working correlation.
    resamples : int
        The number of bootstrap samples. The default is 200.
    threshold : float
        The least probability that is labelled positive. The default is one half.
    cost_false_alarm : float
        The cost of a false alarm, which with that of a miss sets the threshold.
    cost_miss : float
        The cost of a miss.
    recall : float
        Sets the highest threshold that finds this share of the events.
    precision : float
        Sets the threshold that finds the most events while this share of its calls is right.
    solver : {"auto", "newton", "lbfgs", "cd", "gd", "sgd"}
        How the optimum is found. Only `gd` and `sgd` may stop short of it, and they say so.
        - "auto": Whatever suits the shape of the data.
        - "newton": Damped Newton steps, also known as IRLS.
        - "lbfgs": Preconditioned L-BFGS.
        - "cd": Proximal Newton steps by coordinate descent, for penalized fits.
        - "gd": Gradient descent, which may stop short of the optimum.
        - "sgd": Averaged mini-batch stochastic gradient descent, which may too.
    threads : int
        The most threads to use. The default is one a core.
    memory : int | str
        The memory for the rows of a file, beyond which they go to a temporary file. The default is
        what is free.
    seed : int
        Seeds the folds, the imputations, all draws, and the subsamples that warm-start a solver.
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
    options = _options.chosen(locals(), without=["formula", "data", "report"])
    if formula is not None and not isinstance(formula, str):
        raise TypeError('the formula comes first, as in oddsfit.fit("y ~ x", data)')
    spec, reading = _options.split(options, own=["threads"])
    if formula and (adapter := _frames.cluster(data)):
        native = adapter.fit(formula, data, spec, reading)
        if report is not None:
            native.report(None, "{}").save(report)
    else:
        native = _native.fit(formula, _frames.table(data, reading), spec, report)
    native.warn()
    return Fit(native)
