# Calls into the library, whose problems become conditions.

#' @useDynLib oddsfit, .registration = TRUE, .fixes = "C_"
#' @importFrom stats coef vcov confint predict fitted residuals logLik nobs anova formula
#' @importFrom stats model.matrix effects setNames
NULL

known <- new.env()

abort <- function(..., class = "oddsfit_usage_error") {
  stop(errorCondition(paste0(...), class = c(class, "oddsfit_error")))
}

# The library reads UTF-8, and knows an empty list as one of options only by its names.
as_options <- function(value) {
  if (inherits(value, "formula")) {
    value <- all.vars(value)
  }
  if (is.factor(value)) {
    value <- as.character(value)
  }
  if (is.list(value)) {
    value <- lapply(value, as_options)
  }
  if (is.character(value)) {
    value <- enc2utf8(value)
  }
  if (!is.null(names(value))) {
    names(value) <- enc2utf8(names(value))
  }
  value
}

named <- function(options) {
  if (length(options) == 0) {
    return(setNames(list(), character()))
  }
  if (is.null(names(options)) || !all(nzchar(names(options)))) {
    abort("an option has no name; write it as in method = \"firth\"")
  }
  as_options(options)
}

reading_options <- function() {
  if (is.null(known$reading)) {
    known$reading <- .Call(C_oddsfit_call, "reading_options", list(), list(), NULL, NULL)$names
  }
  known$reading
}

native <- function(command, models = list(), data = NULL, options = list(), ...) {
  if (inherits(models, "oddsfit_model")) {
    models <- list(models)
  }
  if (!all(vapply(models, inherits, NA, "oddsfit_model"))) {
    abort("a model must come from oddsfit(), scorecard() or load_model()")
  }
  options <- named(options)
  is_reading <- names(options) %in% reading_options()
  rows <- describe_data(data, options[is_reading], options[["threads"]])
  own <- options[!is_reading & (names(options) != "threads" | command == "fit")]
  files <- lapply(unname(models), `[[`, "file")
  reply <- .Call(C_oddsfit_call, command, files, rows, own, named(list(...)))
  raise(reply)
  reply
}

# Messages also count rows from 0, for Python.
in_r_terms <- function(message) gsub(" \\(position [0-9]+\\)", "", message)

raise <- function(reply) {
  if (identical(reply$error$class, "interrupt")) {
    signalCondition(structure(list(), class = c("interrupt", "condition")))
    invokeRestart("abort")
  }
  if (!is.null(reply$error)) {
    abort(in_r_terms(reply$error$message), class = reply$error$class)
  }
  for (notice in reply$warnings) {
    class <- c(paste0("oddsfit_", chartr("-", "_", notice$code)), "oddsfit_warning")
    warning(warningCondition(in_r_terms(notice$message), class = class))
  }
}

as_result <- function(reply) structure(reply$fields, text = reply$text, class = "oddsfit_result")

#' @export
print.oddsfit_result <- function(x, ...) {
  writeLines(attr(x, "text"))
  invisible(x)
}
