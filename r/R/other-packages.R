# What broom, modelsummary, lmtest and emmeans ask of a model.

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

# nolint start: object_name_linter.

#' @export
tidy.oddsfit <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  own <- x$table
  scale <- if (exponentiate) exp else identity
  table <- data.frame(
    term = names(coef(x)),
    estimate = scale(own$estimate),
    std.error = own$std_error,
    statistic = own$z,
    p.value = own$p_value
  )
  if (conf.int) {
    table[c("conf.low", "conf.high")] <- scale(confint(x, level = conf.level))
  }
  table
}

#' @export
glance.oddsfit <- function(x, ...) {
  fields <- c(
    null.deviance = "null_deviance",
    logLik = "log_likelihood",
    AIC = "aic",
    BIC = "bic",
    deviance = "deviance",
    df.residual = "df_residual",
    nobs = "n"
  )
  data.frame(lapply(fields, function(name) c(x$summary[[name]], NA)[1]))
}

#' @export
augment.oddsfit <- function(
  x,
  data = NULL,
  newdata = data,
  type.predict = "link",
  se_fit = FALSE,
  ...
) {
  x$pads_rows <- FALSE
  rows <- if (is.null(newdata)) x$data else newdata
  if (is.null(rows) || is_path(rows)) {
    abort("augment() adds to a data frame; give one as `newdata`")
  }
  rows <- as.data.frame(rows, optional = TRUE)
  if (is.null(newdata)) {
    rows <- rows[fitted_rows(x), , drop = FALSE]
  }
  found <- predict(x, newdata, type = type.predict, se.fit = se_fit)
  rows$.fitted <- unname(if (se_fit) found$fit else found)
  if (se_fit) {
    rows$.se.fit <- unname(found$se.fit)
  }
  # Some kinds of model have no residuals, and other rows than the fitted ones have none.
  found <- if (is.null(newdata)) {
    tryCatch(on_rows("diagnostics", x, NULL), oddsfit_error = function(own) NULL)
  }
  if (!is.null(found)) {
    columns <- found$columns[c("deviance_residual", "leverage", "cooks_distance")]
    rows[c(".resid", ".hat", ".cooksd")] <- lapply(columns, `[`, fitted_rows(x))
  }
  rows
}

term_df <- function(fit) {
  vapply(fit$summary$terms, function(own) c(own[["df"]], fit$summary$design_df, Inf)[1], 0)
}

#' @exportS3Method lmtest::coeftest
coeftest.oddsfit <- function(x, vcov. = NULL, df = min(term_df(x)), ...) {
  lmtest::coeftest.default(x, vcov. = vcov., df = df, ...)
}

#' @exportS3Method emmeans::recover_data
recover_data.oddsfit <- function(object, data = NULL, ...) {
  if (is.null(data)) {
    data <- augment(object)
  }
  # The library encodes the grid, so emmeans is told only of the columns, and of which are factors.
  columns <- all.vars(stats::reformulate(native("term_names", object)$names))
  labels <- sprintf(ifelse(columns %in% names(spellings(object)), "factor(`%s`)", "`%s`"), columns)
  terms <- stats::terms(stats::reformulate(labels))
  emmeans::recover_data(object$call, terms, NULL, data = data, ...)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.oddsfit <- function(object, trms, xlev, grid, ...) {
  own <- object$summary
  if (own$family != "binary" || !is.null(own$absorbed) || anyNA(coef(object))) {
    abort("emmeans takes a binary fit without aliased terms or absorbed factors; use margins()")
  }
  if (!is.null(object$options$offset) || grepl("offset(", own$formula, fixed = TRUE)) {
    abort("emmeans cannot be told of this fit's offset; use margins()")
  }
  labels <- if (own$link == "logit") {
    list(inv.lbl = "prob", log.contrast = TRUE)
  } else {
    list(inv.lbl = "prob")
  }
  list(
    X = model.matrix(object, grid),
    bhat = coef(object),
    nbasis = matrix(NA),
    V = vcov(object),
    dffun = function(k, dfargs) min(Inf, dfargs$df[k != 0]),
    dfargs = list(df = term_df(object)),
    misc = c(list(tran = own$link), labels)
  )
}

# nolint end
