% Do not edit: scripts/write-keywords writes this from Rust.
\name{oddsfit-options}
\alias{oddsfit-options}
\title{The options of a fit}
\description{
Each is an argument of \code{\link{oddsfit}}. One that goes by term is a named vector.
}
\details{\describe{
\item{\code{family}}{The kind of outcome. The default is binary. \verb{"binary"}: Two labels, or \verb{cbind(successes, failures)}. \verb{"multinomial"}: One of several classes, or \verb{cbind} of each class's count or share. \verb{"one-vs-rest"}: One of several classes, each against all the others. \verb{"multilabel"}: \verb{cbind} of several yes-or-no outcomes. \verb{"ordinal"}: One of several ordered levels. \verb{"conditional"}: Cases within matched sets, or choices within choice sets.}
\item{\code{link}}{How the linear predictor becomes a probability. The default is the logit. \verb{"logit"}: Log odds. \verb{"probit"}: The normal quantile. \verb{"cloglog"}: The complementary log-log: log cumulative hazard.}
\item{\code{positive}}{The label that is modelled. The default is true or yes, or else the last in declared, numeric or byte order.}
\item{\code{baseline}}{The class that a multinomial model compares the others with. The default is the first.}
\item{\code{levels}}{The levels of an ordinal outcome, lowest first.}
\item{\code{nominal}}{The terms of an ordinal model that get a slope for each cut point, which makes the odds partially proportional.}
\item{\code{weights}}{A column of frequencies: a weight of 3 is three rows.}
\item{\code{sampling_weights}}{A column of survey or inverse-probability weights. Errors are robust, and their scale does not matter.}
\item{\code{offset}}{A column that is added to the linear predictor.}
\item{\code{strata}}{The column, or the columns together, that name each row's matched set or choice set.}
\item{\code{alternative}}{The column that names each row's alternative in a choice set.}
\item{\code{nests}}{The column that names each alternative's nest, for a nested logit.}
\item{\code{dissimilarity}}{Dissimilarities that are given and not estimated, by nest.}
\item{\code{lognormal}}{The random coefficients of a mixed logit that are log-normal, and so have one sign for everyone.}
\item{\code{simulation_draws}}{The draws a person in a mixed logit. The default is an exact integral for up to three coefficients, and else enough for an error under a tenth of each standard error.}
\item{\code{cluster}}{A column, or several, whose equal values mark dependent rows. They get clustered errors, or share a fold.}
\item{\code{correlation}}{The working correlation within \verb{cluster}, for generalized estimating equations. \verb{"independence"}: Not at all. \verb{"exchangeable"}: All pairs alike. \verb{"ar1"}: By one correlation to the power of the occasions between them. \verb{"unstructured"}: By a correlation for each pair of occasions.}
\item{\code{second_cluster}}{A second grouping that crosses \verb{cluster}, such as years beside firms, for two-way clustered errors.}
\item{\code{survey_strata}}{The column, or the columns together, that name a survey's strata. \verb{cluster} then names the sampling units within them.}
\item{\code{fpc}}{The column with each stratum's number of units in the population, or the share of them that was sampled.}
\item{\code{single_unit}}{What a stratum with one sampling unit adds to the variance. By default it is an error. \verb{"certainty"}: Nothing, as the unit was sure to be chosen. \verb{"centered"}: The unit's squared distance from the mean of all units, which errs on the large side. \verb{"scaled"}: The average of the other strata.}
\item{\code{replicate_weights}}{A survey's columns of replicate weights, as names or patterns such as \verb{rep*}.}
\item{\code{replicate_scale}}{The factor on the replicates' sum of squares, which the survey's documentation gives.}
\item{\code{subset}}{The condition, written as inside \verb{I()}, that rows must meet. In a survey it is a domain, and the design is kept.}
\item{\code{absorb}}{Factors that are fitted but not shown. They may have millions of levels.}
\item{\code{on_missing}}{What is done with rows that lack a value. By default they are left out, unless that loses over half of all. \verb{"drop"}: They are left out, however many they are. \verb{"fill"}: A number gets its median and an indicator, and a label a level of its own. A row without an outcome is left out.}
\item{\code{impute}}{The number of imputations of the missing values to make, fit and pool.}
\item{\code{auxiliary}}{More columns that predict the missing values, and are not in the model.}
\item{\code{imputation}}{The column that numbers the copies of a table that was imputed elsewhere. Their fits are pooled.}
\item{\code{min_level_count}}{The fewest rows of a level. Rarer ones are pooled as \verb{(other)}, which also scores any that are new.}
\item{\code{method}}{How coefficients are estimated without a penalty. \verb{"auto"}: Maximum likelihood where that exists, and else Firth's fit. \verb{"mle"}: Maximum likelihood, or its limit. \verb{"firth"}: Firth's penalized likelihood. \verb{"cauchy"}: The posterior mode under Cauchy priors. \verb{"exact"}: Exact conditional inference. \verb{"bayes"}: Draws from the full posterior.}
\item{\code{draws}}{The posterior draws in all. The default is 4,000, or more if the diagnostics need them.}
\item{\code{prior}}{The shape of the coefficients' priors. The default is Student's t with 7 degrees of freedom. \verb{"t"}: Student's t with 7 degrees of freedom. \verb{"normal"}: The normal distribution. \verb{"cauchy"}: Cauchy's, whose tails are so heavy that a separated term may have no posterior mean.}
\item{\code{prior_centre}}{The centres of priors, by term. The default is 0.}
\item{\code{prior_scale}}{The scales of priors, by term, for one unit of its column. The default is 2.5 for two standard deviations, or for the gap between two values.}
\item{\code{quadrature}}{The points a dimension in the integral over random effects, where 1 is Laplace's approximation. The default is enough for the true likelihood, where that can be had.}
\item{\code{term}}{The term that exact inference is about. The default is each in turn.}
\item{\code{correction}}{How Firth's fit predicts. The default is FLIC after an automatic switch, and else no correction. \verb{"none"}: With its own coefficients, which overstate rare events. \verb{"flic"}: With the intercept refitted by maximum likelihood. \verb{"flac"}: With all coefficients refitted to the data plus Firth's pseudo-rows and their indicator.}
\item{\code{ci}}{How intervals are found. The default is Wald's, or the profile for Firth's fit. \verb{"wald"}: From the standard error. \verb{"profile"}: From the profile likelihood.}
\item{\code{conf_level}}{The confidence level of every interval. The default is 0.95.}
\item{\code{covariance}}{Where standard errors come from. With clusters, the default is HC3 below 50 of them and else HC1. \verb{"model"}: The inverse information. \verb{"hc0"}: The sandwich. \verb{"hc1"}: The sandwich times n/(n - k), or with G clusters times G/(G - 1). \verb{"hc3"}: The sandwich with each row's or cluster's gradient inflated by its leverage. \verb{"cluster"}: A sandwich of cluster sums. As an option, it is that of HC1. \verb{"design"}: A survey's design, by linearization or replicate weights. The options of a survey imply it. \verb{"dispersion"}: For grouped counts, the inverse information times Pearson's dispersion.}
\item{\code{lr_tests}}{Whether to test each term by its likelihood ratio.}
\item{\code{wald_tests}}{Whether to give Wald's test of each term, and of each spline's non-linear part, under any kind of errors.}
\item{\code{proportional_odds_test}}{Whether to test an ordinal model's assumption of proportional odds.}
\item{\code{iia_test}}{An alternative to leave out in a test of the independence of irrelevant alternatives.}
\item{\code{per}}{The changes, by term, that odds ratios are for.}
\item{\code{prevalence}}{The share of events in the population, for a sample that has more or fewer.}
\item{\code{penalty}}{The strength λ of an elastic-net penalty on the mean loss.}
\item{\code{l1_ratio}}{The lasso's share of the penalty: 0, the default, is ridge.}
\item{\code{standardize}}{Whether the penalty acts on standardized columns, as it does by default.}
\item{\code{penalty_factors}}{Multipliers of the penalty, by term. 0 keeps a term unpenalized.}
\item{\code{lower}}{The least values of coefficients, by term. None may be above 0.}
\item{\code{upper}}{The greatest values of coefficients, by term. None may be below 0.}
\item{\code{penalties}}{The values of λ that cross-validation tries.}
\item{\code{folds}}{A column that gives each row's fold.}
\item{\code{cv_folds}}{The number of folds, if they are drawn. The default is 10, or 5 forward in time.}
\item{\code{cv_rule}}{Which penalty cross-validation picks. \verb{"min"}: The one with the least deviance. \verb{"1se"}: The largest within one standard error of that.}
\item{\code{label_smoothing}}{The share of each multinomial target that is spread over all classes.}
\item{\code{study}}{What the model is for, which decides what its report shows. The default follows from the formula and the options. \verb{"association"}: To estimate how the terms go with the outcome. \verb{"prediction"}: To predict the outcome of new rows.}
\item{\code{validate}}{Measures the model on resampled rows, with the whole fit repeated in each resample. \verb{"cv"}: Each row is predicted by a fit without its fold. \verb{"bootstrap"}: The training rows' measures, less their optimism in bootstrap samples. \verb{"forward"}: Each period of \verb{time} is predicted by a fit to the earlier ones.}
\item{\code{time}}{The column of dates or numbers that puts the rows in order, for forward validation or as the occasions of a working correlation.}
\item{\code{resamples}}{The number of bootstrap samples. The default is 200.}
\item{\code{threshold}}{The least probability that is labelled positive. The default is one half.}
\item{\code{cost_false_alarm}}{The cost of a false alarm, which with that of a miss sets the threshold.}
\item{\code{cost_miss}}{The cost of a miss.}
\item{\code{recall}}{Sets the highest threshold that finds this share of the events.}
\item{\code{precision}}{Sets the threshold that finds the most events while this share of its calls is right.}
\item{\code{solver}}{How the optimum is found. Only \verb{gd} and \verb{sgd} may stop short of it, and they say so. \verb{"auto"}: Whatever suits the shape of the data. \verb{"newton"}: Damped Newton steps, also known as IRLS. \verb{"lbfgs"}: Preconditioned L-BFGS. \verb{"cd"}: Proximal Newton steps by coordinate descent, for penalized fits. \verb{"gd"}: Gradient descent, which may stop short of the optimum. \verb{"sgd"}: Averaged mini-batch stochastic gradient descent, which may too.}
\item{\code{threads}}{The most threads to use. The default is one a core.}
\item{\code{memory}}{The memory for the rows of a file, beyond which they go to a temporary file. The default is what is free.}
\item{\code{seed}}{Seeds the folds, the imputations, all draws, and the subsamples that warm-start a solver.}
\item{\code{encoding}}{The text encoding, if it is not UTF-8 and there is no byte-order mark.}
\item{\code{delimiter}}{What separates cells: one character, or \verb{tab}.}
\item{\code{quotes}}{What quotes mean. By default they are standard, unless they seem to swallow whole rows. \verb{"standard"}: It opens a cell that runs to the closing quote, over any delimiters and line ends. \verb{"none"}: Nothing: it is text.}
\item{\code{decimal}}{The decimal mark. \verb{"."}: 1,234.5 \verb{"point"}: 1,234.5 \verb{","}: 1.234,5 \verb{"comma"}: 1.234,5}
\item{\code{date_order}}{The order of the parts of a date such as \verb{01/02/2024} or \verb{01/02/24}. By default, its column must show it. \verb{"dmy"}: Day, month and year. \verb{"mdy"}: Month, day and year. \verb{"ymd"}: Year, month and day.}
\item{\code{skip}}{The number of lines above the header.}
\item{\code{header_rows}}{The number of rows in the header, of which the first has the names.}
\item{\code{missing}}{More codes for a missing value: one, a list, or a dict of them by column. An empty list switches off the usual spellings, such as \verb{NA}.}
\item{\code{similar_labels}}{What to do with labels that differ only by case or width. \verb{"merge"}: They are typing errors: use the commonest spelling. \verb{"keep"}: They are different levels, as genotypes \verb{Aa} and \verb{aa} are.}
\item{\code{keep_totals}}{Whether a row that holds the sums of the others is an observation all the same.}
\item{\code{sheet}}{A workbook's sheet, by its name or by its number from 1.}
}}
