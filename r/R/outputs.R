#' A paper's table
#'
#' Crude and adjusted odds ratios side by side, or those of several models.
#'
#' @param fits A fit, or a list of them, whose names head the columns.
#' @param path A file to write, whose ending picks the format: `.docx`, `.tex`, `.html`, `.md`,
#'   `.csv`, or `.svg` for a forest plot.
#' @param data The fitted rows, for counts and crude odds ratios.
#' @param ... Options, as in Python, such as `digits` and `labels`.
#' @return A list of the table's fields, which prints as the table.
#' @examples
#' paper_table(oddsfit(case ~ spontaneous + education, infert), tempfile(fileext = ".docx"))
#' @export
paper_table <- function(fits, path = NULL, data = NULL, ...) {
  if (inherits(fits, "oddsfit_model")) {
    fits <- list(fits)
  }
  options <- list(...)
  if (!is.null(names(fits))) {
    options$names <- as.list(names(fits))
  }
  path <- if (!is.null(path)) path.expand(path)
  as_result(on_rows("table", fits[[1]], data, options, path = path, others = fits[-1]))
}

#' Write a model's report, or export it
#'
#' @param model A fit or a scorecard.
#' @param path The file to write.
#' @param data Rows for the report's measures. The default is the fitted ones.
#' @param ... Options, as in Python, such as `dialect` and `table` for SQL.
#' @return `to_sql()` returns the query, and the others their path.
#' @examples
#' fit <- oddsfit(case ~ spontaneous + education, infert)
#' report(fit, tempfile(fileext = ".html"))
#' cat(to_sql(fit, dialect = "sqlite"))
#' @export
report <- function(model, path, data = NULL, ...) {
  on_rows("report", model, data, list(...), path = path.expand(path))
  invisible(path)
}

#' @rdname report
#' @export
to_sql <- function(model, ...) native("sql", model, options = list(...))$text

#' @rdname report
#' @export
to_onnx <- function(model, path) {
  writeBin(native("onnx", model)$bytes, path)
  invisible(path)
}
