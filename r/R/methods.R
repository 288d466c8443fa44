#' Methods for a fit
#'
#' These work as they do for `glm()`, as do `coef()`, `vcov()`, `fitted()`, `logLik()`, `AIC()`,
#' `nobs()`, `update()`, `model.matrix()`, `hatvalues()` and `cooks.distance()`. `plot()` draws the
#' estimates with their intervals.
#'
#' @param object A fit.
#' @param newdata A data frame or a path. The default is the fitted rows.
#' @param type For `predict()`, the linear predictor, the probabilities or the likeliest label. For
#'   `residuals()`, their kind. A row with a frequency gets the residual of one observation.
#' @param se.fit Whether to give standard errors.
#' @param interval Whether to give each probability's interval, as a data frame.
#' @param unseen What becomes of a new level: `"blank"`, `"average"` or `"error"`.
#' @param parm Which coefficients.
#' @param level The confidence level. A plain maximum-likelihood fit has profile intervals.
#' @param test Unused, as the likelihood-ratio test is always given.
#' @param ... For `anova()`, further fits to compare. For `predict()`, options for reading a file.
#' @return What the method for `glm()` returns. `summary()` has every field of the fit.
#' @examples
#' fit <- oddsfit(case ~ spontaneous + education, infert)
#' coef(summary(fit))
#' confint(fit)
#' predict(fit, infert[1:3, ], type = "response", interval = TRUE)
#' anova(update(fit, . ~ . - education), fit)
#' plot(fit)
#' @name oddsfit-methods
NULL

#' @rdname oddsfit-methods
#' @export
summary.oddsfit <- function(object, ...) {
  table <- do.call(cbind, object$table[c("estimate", "std_error", "z", "p_value")])
  statistic <- if (is.null(object$summary$design_df)) "z" else "t"
  titles <- c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), statistic))
  dimnames(table) <- list(names(coef(object)), titles)
  object$summary$coefficients <- table
  object$summary
}

#' @export
vcov.oddsfit <- function(object, ...) {
  if ("type" %in% ...names()) {
    abort("the covariance is chosen in the fit, as in update(fit, covariance = \"hc3\")")
  }
  terms <- names(coef(object))
  matrix(native("vcov", object)$values, length(terms), dimnames = list(terms, terms))
}

# The same fit with other options. What it warns of has been said before.
refitted <- function(object, ...) {
  if (is.null(object$data)) {
    abort("a loaded model has no rows to be fitted again; give `conf_level` when it is fitted")
  }
  options <- utils::modifyList(as.list(object$options), list(...))
  reply <- suppressWarnings(
    native("fit", data = object$data, options = options, formula = object$summary$formula),
    "oddsfit_warning"
  )
  as_model(reply)
}

at_level <- function(object, level, ...) {
  changes <- Filter(Negate(is.null), list(conf_level = if (level != own_level(object)) level, ...))
  if (length(changes) == 0) object else do.call(refitted, c(list(object), changes))
}

own_level <- function(object) c(object$summary$conf_level, 0.95)[1]

#' @rdname oddsfit-methods
#' @export
confint.oddsfit <- function(object, parm, level = 0.95, ...) {
  own <- object$summary
  special <- c("random", "absorbed", "smooths", "nominal", "nests", "pooling", "correlation")
  is_plain <- own$method == "mle" &&
    identical(own$covariance, "model") &&
    !any(special %in% names(own)) &&
    !is.null(object$data) &&
    is.null(object$options[["ci"]])
  table <- at_level(object, level, ci = if (is_plain) "profile")$table
  tails <- paste(format(100 * c(1 - level, 1 + level) / 2, trim = TRUE, digits = 3), "%")
  bounds <- matrix(
    c(table$ci_lower, table$ci_upper),
    ncol = 2,
    dimnames = list(names(coef(object)), tails)
  )
  if (missing(parm)) bounds else bounds[parm, , drop = FALSE]
}

# Columns for each row as a vector or a matrix, with the names of the rows.
by_row <- function(columns, object, data) {
  rows <- if (is.null(data)) object$data else data
  values <- do.call(cbind, columns)
  rownames(values) <- if (is.data.frame(rows)) row.names(rows) else seq_len(nrow(values))
  if (is.null(data) && isTRUE(object$pads_rows)) {
    values[-fitted_rows(object), ] <- NA
  } else if (is.null(data)) {
    values <- values[fitted_rows(object), , drop = FALSE]
  }
  if (ncol(values) == 1) setNames(values[, 1], rownames(values)) else values
}

fitted_rows <- function(object) on_rows("fitted_rows", object, NULL)$columns$rows

# What is said of rows without a prediction is no news for those that the fit left out.
quietly <- function(reply, is_quiet) {
  if (is_quiet) suppressWarnings(reply, "oddsfit_warning") else reply
}

probabilities <- function(columns) {
  columns <- columns[startsWith(names(columns), "probability")]
  setNames(columns, sub("^probability_", "", names(columns)))
}

# An argument of another package's predict() would change the numbers there, and must not pass here.
refuse_unread <- function(...) {
  unknown <- setdiff(names(named(list(...))), c(reading_options(), "threads"))
  if ("re.form" %in% unknown) {
    abort(
      "there is no `re.form`. A new label for the group gives the probability averaged over ",
      "groups, and model.matrix(fit, newdata) %*% coef(fit) the link without their effects"
    )
  }
  if (length(unknown) > 0) {
    abort("predict() has no argument `", unknown[1], "`; see ?predict.oddsfit")
  }
}

#' @rdname oddsfit-methods
#' @export
predict.oddsfit <- function(
  object,
  newdata = NULL,
  type = c("link", "response", "class"),
  se.fit = FALSE, # nolint: object_name_linter.
  interval = FALSE,
  unseen = NULL,
  level = own_level(object),
  ...
) {
  type <- match.arg(type)
  refuse_unread(...)
  found <- function(command, ..., reading, model = object) {
    quietly(
      on_rows(command, model, newdata, reading, unseen = unseen, ...),
      is.null(newdata)
    )$columns
  }
  shaped <- function(columns) by_row(columns, object, newdata)
  reading <- list(...)
  if (isTRUE(interval) || identical(interval, "confidence")) {
    own <- at_level(object, level)
    own[c("data", "options")] <- list(object$data, object$options)
    columns <- found("predict", intervals = TRUE, reading = reading, model = own)
    return(as.data.frame(shaped(columns[names(columns) != "label"])))
  }
  if (!isFALSE(interval) && !identical(interval, "none")) {
    abort("`interval` must be TRUE or FALSE")
  }
  link <- if (type == "link" || se.fit) found("link", errors = se.fit, reading = reading)
  columns <- if (type != "link") found("predict", intervals = FALSE, reading = reading)
  values <- switch(
    type,
    link = shaped(if (se.fit) link["link"] else link),
    response = shaped(probabilities(columns)),
    class = shaped(columns["label"])
  )
  errors <- if (type == "link") "link_error" else "probability_error"
  if (se.fit) list(fit = values, se.fit = shaped(link[errors]), residual.scale = 1) else values
}

#' @export
predict.oddsfit_model <- function(object, newdata, ...) {
  refuse_unread(...)
  data.frame(
    native("predict", object, newdata, list(...), intervals = FALSE)$columns,
    check.names = FALSE
  )
}

#' @export
fitted.oddsfit <- function(object, ...) predict(object, type = "response")

#' @rdname oddsfit-methods
#' @export
residuals.oddsfit <- function(object, type = c("deviance", "pearson", "response"), ...) {
  diagnostic(object, paste0(match.arg(type), "_residual"))
}

diagnostic <- function(object, name) {
  by_row(on_rows("diagnostics", object, NULL)$columns[name], object, NULL)
}

#' @importFrom stats hatvalues
#' @export
hatvalues.oddsfit <- function(model, ...) diagnostic(model, "leverage")

#' @importFrom stats cooks.distance
#' @export
cooks.distance.oddsfit <- function(model, ...) diagnostic(model, "cooks_distance")

#' @export
model.matrix.oddsfit <- function(object, data = NULL, ...) {
  columns <- on_rows("design", object, data, spellings = spellings(object))$columns
  values <- as.matrix(by_row(columns, object, data))
  colnames(values) <- names(columns)
  values
}

#' @export
logLik.oddsfit <- function(object, ...) {
  own <- object$summary
  # A posterior, a penalized fit and a pseudo-likelihood have no criterion, and so get no count.
  df <- if (is.null(own$aic)) NA else c(own$edf, own$n_parameters)[1]
  structure(own$log_likelihood, df = df, nobs = own[["n"]], class = "logLik")
}

#' @export
nobs.oddsfit <- function(object, ...) object$summary[["n"]]

#' @importFrom stats deviance
#' @export
deviance.oddsfit <- function(object, ...) object$summary$deviance

#' @importFrom stats df.residual
#' @export
df.residual.oddsfit <- function(object, ...) object$summary$df_residual

#' @export
formula.oddsfit <- function(x, ...) {
  own <- if (is.null(x$formula)) stats::as.formula(x$summary$formula) else x$formula
  if ("." %in% all.vars(own) && is.data.frame(x$data)) {
    terms <- native("term_names", x)$names
    columns <- intersect(names(x$data), all.vars(stats::reformulate(c("1", terms))))
    own <- formula(stats::terms(own, data = x$data[columns]))
  }
  own
}

#' @rdname oddsfit-methods
#' @export
anova.oddsfit <- function(object, ..., test = NULL) {
  fits <- list(object, ...)
  titles <- c("Df", "Deviance", "Resid. Df", "Resid. Dev", "Pr(>Chi)")
  if (length(fits) == 1) {
    table <- do.call(rbind, on_rows("sequential", object, NULL)$columns)
    about <- "Terms added sequentially (first to last)\n"
  } else {
    tests <- lapply(seq_along(fits)[-1], function(own) native("compare", fits[own - 1:0])$fields)
    tested <- function(field) c(NA, vapply(tests, `[[`, 0, field))
    left <- function(field) vapply(fits, function(own) c(own$summary[[field]], NA)[1], 0)
    table <- cbind(
      left("df_residual"),
      left("deviance"),
      tested("df"),
      tested("statistic"),
      tested("p_value")
    )
    titles <- titles[c(3, 4, 1, 2, 5)]
    formulas <- vapply(fits, function(own) own$summary$formula, "")
    about <- paste0("Model ", seq_along(fits), ": ", formulas, collapse = "\n")
  }
  table <- setNames(as.data.frame(table), titles)
  structure(
    table,
    heading = c("Analysis of Deviance Table\n", about),
    class = c("anova", "data.frame")
  )
}

#' @export
plot.oddsfit <- function(x, ...) {
  table <- as.data.frame(x$table)
  has_ratios <- any(!is.na(table$odds_ratio))
  shown <- if (has_ratios) {
    c("odds_ratio", "odds_ratio_lower", "odds_ratio_upper")
  } else {
    c("estimate", "ci_lower", "ci_upper")
  }
  rows <- rev(which(!is.na(table[[shown[1]]])))
  values <- table[rows, shown]
  none <- as.numeric(has_ratios)
  ends <- unlist(values)
  limits <- range(none, ends[is.finite(ends) & (ends > 0 | !has_ratios)])
  defaults <- list(
    x = values[[1]],
    labels = names(coef(x))[rows],
    xlim = limits,
    pch = 15,
    log = if (has_ratios) "x" else "",
    xlab = if (has_ratios) "Odds ratio" else "Coefficient"
  )
  do.call(graphics::dotchart, utils::modifyList(defaults, list(...)))
  graphics::segments(pmax(values[[2]], limits[1]), seq_along(rows), pmin(values[[3]], limits[2]))
  graphics::abline(v = none, lty = 2)
  invisible(x)
}
