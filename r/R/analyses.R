#' Analyses of a fit
#'
#' `margins()` gives adjusted risks at chosen values and within subgroups, with their differences
#' and ratios. `effects()` gives average marginal effects, or a choice model's shares.
#' `effective_doses()` gives the ED50 and its like. `wald_tests()` tests each term.
#' `linear_contrasts()` estimates sums of coefficients, and `coefficient_ratio()` their ratio.
#'
#' @param fit,object A fit.
#' @param data A data frame or a path. The default is the fitted rows.
#' @param ... Options, as in Python: `at`, `by`, `reference`, `pairwise` and `adjust` for
#'   `margins()`. For `linear_contrasts()`, the sums.
#' @param column The dose.
#' @param numerator,denominator Sums of coefficients, named as the printed table names them.
#' @return A list of the result's fields, which prints as a table.
#' @examples
#' fit <- oddsfit(case ~ spontaneous + education, infert)
#' margins(fit, at = list(spontaneous = 0:2), by = "education")
#' effects(fit)
#' linear_contrasts(fit, "education[12+ yrs] - education[6-11yrs]")
#' @export
margins <- function(fit, data = NULL, ...) as_result(on_rows("margins", fit, data, list(...)))

#' @rdname margins
#' @export
effects.oddsfit <- function(object, data = NULL, ...) {
  as_result(on_rows("effects", object, data, list(...)))
}

#' @rdname margins
#' @export
effective_doses <- function(fit, column, data = NULL, ...) {
  as_result(on_rows("effective_doses", fit, data, list(...), column = column))
}

#' @rdname margins
#' @export
wald_tests <- function(fit) as_result(native("wald_tests", fit))

#' @rdname margins
#' @export
linear_contrasts <- function(fit, ...) as_result(native("contrasts", fit, texts = as.list(c(...))))

#' @rdname margins
#' @export
coefficient_ratio <- function(fit, numerator, denominator) {
  as_result(native("ratio", fit, numerator = numerator, denominator = denominator))
}

#' A posterior's draws, and its cross-validation
#'
#' @param fit A fit with `method = "bayes"`.
#' @param ... Other such fits, to compare with it.
#' @param data The rows that they were fitted to.
#' @return `draws()` returns an array of draws by chains by coefficients, as the posterior package
#'   takes it. `psis_loo()` returns a list that prints as a table.
#' @examples
#' fit <- oddsfit(case ~ spontaneous, infert, method = "bayes")
#' dim(draws(fit))
#' psis_loo(fit, update(fit, . ~ . + induced))
#' @export
draws <- function(fit) {
  found <- native("draws", fit)
  values <- aperm(array(found$draws$values, rev(found$shape)), c(2, 3, 1))
  dimnames(values) <- list(iteration = NULL, chain = NULL, variable = names(coef(fit)))
  values
}

#' @rdname draws
#' @export
psis_loo <- function(fit, ..., data = NULL) as_result(on_rows("loo", fit, data, others = list(...)))

#' Measure a model, explain its predictions, or check for drift
#'
#' @param model A fit or a scorecard.
#' @param data A data frame or a path. The default is the fitted rows.
#' @param reasons The number of reasons for each row.
#' @param ... Options, as in Python.
#' @return `explain_rows()` returns a data frame of each term's part in each prediction. The others
#'   return a list of the result's fields, which prints as a table.
#' @examples
#' odd <- seq(1, nrow(infert), 2)
#' fit <- oddsfit(case ~ spontaneous + induced, infert[odd, ])
#' evaluate_model(fit, infert[-odd, ])
#' head(explain_rows(fit))
#' stability(fit, infert[-odd, ])
#' @export
evaluate_model <- function(model, data = NULL, ...) {
  as_result(on_rows("evaluate", model, data, list(...)))
}

#' @rdname evaluate_model
#' @export
explain_rows <- function(model, data = NULL, reasons = NULL, ...) {
  data.frame(
    on_rows("explain", model, data, list(...), reasons = reasons)$columns,
    check.names = FALSE
  )
}

#' @rdname evaluate_model
#' @export
stability <- function(model, data, ...) as_result(on_rows("stability", model, data, list(...)))

#' Build a credit scorecard
#'
#' @param formula The outcome and the candidate columns.
#' @param data A data frame or a path.
#' @param card A scorecard.
#' @param ... Options, as in Python.
#' @return A model, for `predict()`, [report()] and the exports. `card_performance()` returns its
#'   rating bands and cut-offs.
#' @examples
#' card <- scorecard(case ~ spontaneous + induced + age, infert, positive = 1)
#' card
#' head(predict(card, infert))
#' @export
scorecard <- function(formula, data, ...) {
  options <- list(formula = as_text(stats::as.formula(formula)), ...)
  card <- as_model(native("scorecard", data = data, options = options))
  card$data <- data
  card
}

#' @rdname scorecard
#' @export
card_performance <- function(card, data = NULL, ...) {
  as_result(on_rows("performance", card, data, list(...)))
}
