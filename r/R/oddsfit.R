#' Fit a logistic model
#'
#' One function for what `glm()`, logistf, `glmer()`, `clmm()`, `geeglm()`, `svyglm()` and mice's
#' pooling do for a logistic model. It reaches the true optimum, or says why there is none.
#'
#' Factors keep the order of their levels. An ordered factor is coded against its first level, where
#' `glm()` uses polynomials. The later level of a factor is the outcome that is modelled, as in
#' `glm()`, unless `positive` names the other. A column with value labels is a factor if most of its
#' values have one.
#'
#' Errors have the class `oddsfit_error`. Warnings have the class `oddsfit_warning`, and one for
#' their kind, such as `oddsfit_separation`.
#'
#' @param formula A formula. Names that `data` lacks are found in its environment.
#' @param data A data frame, or the path of a file.
#' @param family As for `glm()`, whose order of arguments also works; or `"multinomial"`,
#'   `"ordinal"`, `"conditional"`, `"one-vs-rest"` or `"multilabel"`.
#' @param weights,subset,offset As for `glm()`. Weights are frequencies.
#' @param na.action `na.omit`, or `na.exclude` to pad `fitted()` and `residuals()` with `NA`.
#' @param ... The [options][oddsfit-options] of the fit. One that names columns takes their names
#'   or a formula, as in `cluster = ~site`.
#' @return A model, for these [methods][oddsfit-methods] and [analyses][margins()].
#' @examples
#' fit <- oddsfit(case ~ spontaneous + education, infert)
#' fit
#' oddsfit(case ~ spontaneous, infert, family = "conditional", strata = ~stratum)
#' oddsfit(am ~ wt, mtcars, method = "firth", subset = cyl > 4)
#' @export
oddsfit <- function(
  formula,
  data = NULL,
  family = NULL,
  weights,
  subset,
  offset,
  ...,
  na.action = stats::na.omit # nolint: object_name_linter.
) {
  call <- match.call()
  if (is.function(data) || inherits(data, "family") || identical(data, "binomial")) {
    # glm() takes the family before the data.
    given <- names(call)
    names(call)[given == "data"] <- "family"
    names(call)[given == "family"] <- "data"
    return(eval(call, parent.frame()))
  }
  formula <- stats::as.formula(formula, parent.frame())
  env <- environment(formula)
  found <- resolved(with_offset(formula, call$offset), if (is.null(data)) list() else data, env)
  refuse_level_numbers(formula, found$data)
  warn_of_contrasts(formula, found$data)
  pads_rows <- is_exclusion(na.action)
  options <- named(with_bare_columns(names(frame_of(data)), ...))
  options <- utils::modifyList(Filter(Negate(is.null), family_options(family)), options)
  job <- with_weights(
    list(formula = found$text, data = found$data, options = options),
    call$weights,
    env
  )
  job <- with_counts(job, env)
  job <- with_positive(with_subset(job, call$subset, env), formula)
  fit <- as_model(native("fit", data = job$data, options = job$options, formula = job$formula))
  fit[c("call", "formula", "data", "options")] <- list(call, formula, job$data, job$options)
  fit$pads_rows <- pads_rows
  fit
}

as_model <- function(reply) {
  model <- list(file = reply$model, summary = as_result(reply))
  if (reply$kind != "fit") {
    return(structure(model, class = "oddsfit_model"))
  }
  fit <- structure(c(model, list(table = reply$terms)), class = c("oddsfit", "oddsfit_model"))
  own <- spellings(fit)
  names <- if (is.null(own)) reply$names else native("names", fit, spellings = own)$names
  fit$coefficients <- setNames(reply$terms$estimate, names)
  like_glm <- c(deviance = "deviance", null.deviance = "null_deviance", aic = "aic")
  fit[names(like_glm)] <- fit$summary[like_glm]
  fit
}

# Runs a command on `data`, or else on the rows that the model was fitted to.
on_rows <- function(command, model, data, options = list(), ..., others = list()) {
  if (is.null(data)) {
    data <- model$data
    options <- c(options, model$options[names(model$options) %in% reading_options()])
  }
  native(command, c(list(model), others), data, options, ...)
}

#' Save a model, or load one
#'
#' The file is the one that the shell command and the Python package read and write. Unlike that of
#' `saveRDS()`, which also works, it holds no rows.
#'
#' @param model A model.
#' @param path The file.
#' @return `load_model()` returns the model.
#' @examples
#' path <- tempfile(fileext = ".json")
#' save_model(oddsfit(am ~ wt, mtcars), path)
#' predict(load_model(path), data.frame(wt = 3), type = "response")
#' @export
save_model <- function(model, path) {
  native("save", model, path = path.expand(path))
  invisible(path)
}

#' @rdname save_model
#' @export
load_model <- function(path) as_model(native("load", path = path.expand(path)))

#' @export
print.oddsfit_model <- function(x, ...) {
  print(x$summary)
  invisible(x)
}
