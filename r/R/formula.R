# A formula and the arguments of glm(), in the library's terms.

as_text <- function(expression) enc2utf8(deparse1(expression, backtick = TRUE))

# `expression` without prefixes such as splines::, and with the `constants` in place of their names.
rewritten <- function(expression, constants) {
  if (is.name(expression) && as.character(expression) %in% names(constants)) {
    return(constants[[as.character(expression)]])
  }
  if (!is.call(expression)) {
    return(expression)
  }
  if (identical(expression[[1]], quote(`$`))) {
    return(as.name(as_text(expression)))
  }
  if (is.call(expression[[1]]) && identical(expression[[1]][[1]], quote(`::`))) {
    expression[[1]] <- expression[[1]][[3]]
  }
  as.call(c(expression[[1]], lapply(as.list(expression)[-1], rewritten, constants)))
}

value_in <- function(name, env) {
  if (grepl("$", name, fixed = TRUE)) {
    return(tryCatch(eval(str2lang(name), env), error = function(problem) NULL))
  }
  value <- get0(name, env)
  if (is.atomic(value)) value
}

# Finds the names of `expression` that `data` lacks in `env`. One with a value for each row joins
# the data, and any other is written into the text.
resolved <- function(expression, data, env) {
  absent <- setdiff(all.vars(rewritten(expression, NULL)), c(names(data), "."))
  found <- Filter(Negate(is.null), lapply(setNames(nm = absent), value_in, env))
  # A file's columns are not known here, and come first unless a name is plainly a constant.
  if (is_path(data)) {
    found <- Filter(function(own) is.numeric(own) && length(own) <= 20, found)
  }
  rows <- if (is_path(data)) -1 else row_count(if (length(data) > 0) data else found)
  is_column <- vapply(found, NROW, 0) == rows & (rows > 1)
  for (name in names(found)[is_column]) {
    data <- with_column(data, name, found[[name]])
  }
  plain <- function(own) if (is.numeric(own)) as.double(own) else as.character(own)
  text <- deparse1(
    rewritten(expression, lapply(found[!is_column], plain)),
    backtick = TRUE,
    control = c("keepNA", "niceNames", if (!all(is_column)) "digits17")
  )
  list(text = enc2utf8(text), data = data)
}

# R would give the numbers of a factor's levels, and the library the numbers that they spell.
refuse_level_numbers <- function(expression, data) {
  if (!is.call(expression) || is_path(data)) {
    return()
  }
  name <- if (identical(expression[[1]], quote(as.numeric))) as_text(expression[[2]])
  if (!is.null(name) && is.factor(data[[name]])) {
    abort("`", name, "` is a factor; put as.numeric(", name, ") in a column of its own")
  }
  lapply(as.list(expression)[-1], refuse_level_numbers, data)
}

warn_of_contrasts <- function(formula, data) {
  columns <- as.list(frame_of(data))
  used <- all.vars(formula[[length(formula)]])
  columns <- columns[names(columns) %in% used | "." %in% used]
  is_usual <- identical(getOption("contrasts")[[1]], "contr.treatment")
  has_own <- function(own) !is.null(attr(own, "contrasts")) || (is.factor(own) && !is_usual)
  for (name in names(Filter(has_own, columns))) {
    text <- paste0(
      "`",
      name,
      "` is coded against its first level, and not by its contrasts; see relevel() and ",
      "linear_contrasts()."
    )
    warning(warningCondition(text, class = c("oddsfit_contrasts", "oddsfit_warning")))
  }
}

is_exclusion <- function(action) {
  action <- if (is.character(action)) get0(action, asNamespace("stats")) else action
  if (!identical(action, stats::na.omit) && !identical(action, stats::na.exclude)) {
    abort("`na.action` must be na.omit or na.exclude; see also `on_missing` and `impute`")
  }
  identical(action, stats::na.exclude)
}

# The options in `...`. A bare name of one of the `columns` stands for it, unless it has a value.
with_bare_columns <- function(columns, ...) {
  given <- as.list(substitute(list(...)))[-1]
  for (index in seq_along(given)) {
    name <- if (is.name(given[[index]])) intersect(as.character(given[[index]]), columns)
    if (length(name) == 0) {
      given[index] <- list(...elt(index))
    } else {
      value <- tryCatch(...elt(index), error = function(problem) name)
      given[index] <- list(if (is.function(value)) name else value)
    }
  }
  given
}

# The calls in `expression` that make a factor of one column, such as factor(x), by that column.
factor_calls <- function(expression) {
  if (!is.call(expression)) {
    return(NULL)
  }
  makes_factor <- as_text(expression[[1]]) %in% c("factor", "as.factor", "relevel", "C")
  if (makes_factor && length(all.vars(expression)) == 1) {
    return(setNames(list(as_text(expression)), all.vars(expression)))
  }
  do.call(c, lapply(unname(as.list(expression)[-1]), factor_calls))
}

# R's names of coefficients keep those calls, and the library's do not.
spellings <- function(fit) {
  text <- fit$summary$formula
  if (!grepl("(factor|relevel|C)\\(", text)) {
    return(NULL)
  }
  factor_calls(tryCatch(str2lang(text), error = function(problem) NULL))
}

# The options that stand for a `family` such as binomial("probit").
family_options <- function(family) {
  if (isTRUE(is.character(family) && family %in% c("binomial", "quasibinomial"))) {
    family <- get(family, asNamespace("stats"))
  }
  if (is.function(family)) {
    family <- family()
  }
  if (!inherits(family, "family")) {
    return(list(family = family))
  }
  if (!family$family %in% c("binomial", "quasibinomial")) {
    abort("the family ", family$family, " is no logistic model; use binomial")
  }
  list(link = family$link, covariance = if (family$family == "quasibinomial") "dispersion")
}

with_offset <- function(formula, offset) {
  if (is.null(offset)) {
    return(formula)
  }
  term <- call("offset", if (is.character(offset)) as.name(offset) else offset)
  formula[[length(formula)]] <- call("+", formula[[length(formula)]], term)
  formula
}

with_weights <- function(job, weights, env) {
  if (is.null(weights)) {
    return(job)
  }
  is_column <- is.name(weights) && (as.character(weights) %in% names(job$data) || is_path(job$data))
  values <- if (is_column) as.character(weights) else eval(weights, frame_of(job$data), env)
  if (is.numeric(values)) {
    job$data <- with_column(job$data, "(weights)", values)
    values <- "(weights)"
  }
  job$options$weights <- values
  job
}

# glm() takes shares of events with their trials as the weights, which the library takes as counts.
with_counts <- function(job, env) {
  formula <- str2lang(job$formula)
  if (is.null(job$options$weights) || is_path(job$data) || length(formula) < 3) {
    return(job)
  }
  shares <- tryCatch(eval(formula[[2]], job$data, env), error = function(problem) NULL)
  are_shares <- is.double(shares) &&
    is.null(dim(shares)) &&
    all(shares >= 0 & shares <= 1, na.rm = TRUE)
  if (are_shares && any(shares > 0 & shares < 1, na.rm = TRUE)) {
    parts <- list(share = formula[[2]], trials = as.name(job$options$weights))
    formula[[2]] <- substitute(cbind((share) * trials, (1 - (share)) * trials), parts)
    job$formula <- as_text(formula)
    job$options$weights <- NULL
  }
  job
}

with_subset <- function(job, subset, env) {
  if (is.null(subset)) {
    return(job)
  }
  design <- c("sampling_weights", "survey_strata", "replicate_weights")
  # A survey's subset is a domain, whose errors need the whole design.
  if (is.call(subset) && (is_path(job$data) || any(design %in% names(job$options)))) {
    found <- resolved(subset, job$data, env)
    job$data <- found$data
    job$options$subset <- found$text
    return(job)
  }
  rows <- eval(subset, frame_of(job$data), env)
  if (is_path(rows)) {
    job$options$subset <- rows
  } else if (!is.null(rows)) {
    job$data <- as.data.frame(job$data, optional = TRUE)
    kept <- job$data[if (is.logical(rows)) rows & !is.na(rows) else rows, , drop = FALSE]
    relabelled <- function(own, all) `attr<-`(own, "label", attr(all, "label", exact = TRUE))
    kept[] <- Map(relabelled, kept, job$data)
    job$data <- kept
  }
  job
}

frame_of <- function(data) if (!is_path(data)) data

# As in glm(), the later level of a factor is the one that is modelled, even if it is "no".
with_positive <- function(job, formula) {
  outcome <- if (length(formula) == 3) frame_of(job$data)[[as_text(formula[[2]])]]
  is_binary <- is.null(job$options$family) || identical(job$options$family, "binary")
  if (is_binary && is.factor(outcome) && is.null(job$options$positive)) {
    used <- levels(outcome)[tabulate(outcome, nlevels(outcome)) > 0]
    if (length(used) == 2) job$options$positive <- used[2]
  }
  job
}
