# Paths and data frames as the library takes them. What their cells mean is decided there.

is_path <- function(data) is.character(data) && length(data) == 1

describe_data <- function(data, reading, threads) {
  about <- list(reading = reading, threads = threads)
  if (is.null(data)) {
    return(list(about = about))
  }
  if (is_path(data)) {
    return(list(about = c(about, path = enc2utf8(path.expand(data)))))
  }
  if (!is.list(data) || is.null(names(data))) {
    abort("the data must be a data frame or the path of a file, not ", class(data)[1])
  }
  about$names <- as.list(enc2utf8(names(data)))
  about$rows <- row_count(data)
  list(about = about, column = function(index) describe_column(.subset2(data, index)))
}

row_count <- function(data) if (is.data.frame(data)) nrow(data) else max(0, lengths(data))

describe_column <- function(values) {
  label <- attr(values, "label", exact = TRUE)
  about <- list(label = if (is.character(label)) enc2utf8(label[1]))
  if (inherits(values, "haven_labelled")) {
    about$value_labels <- as_options(attr(values, "labels"))
    values <- without_declared_missing(values)
  }
  found <- if (NCOL(values) == 1) describe_cells(values)
  if (is.null(found)) {
    problem <- "; turn it into numbers or a factor, or leave it out of the formula"
    found <- list(about = list(problem = paste0("has the class ", class(values)[1], problem)))
  }
  found$about <- c(found$about, about)
  found
}

without_declared_missing <- function(values) {
  cells <- as.vector(unclass(values))
  range <- attr(values, "na_range")
  if (!is.null(range)) {
    cells[cells >= range[1] & cells <= range[2]] <- NA
  }
  replace(cells, cells %in% attr(values, "na_values"), NA)
}

describe_cells <- function(values) {
  if (is.character(values)) {
    values <- factor(values)
  }
  if (is.logical(values)) {
    about <- list(levels = list("False", "True"), is_ranked = TRUE)
    list(integers = as.vector(values) + 1L, about = about)
  } else if (is.factor(values)) {
    about <- list(levels = as.list(enc2utf8(levels(values))), is_ranked = is.ordered(values))
    list(integers = as.integer(values), about = about)
  } else if (inherits(values, c("Date", "POSIXt"))) {
    describe_times(values)
  } else if (inherits(values, "integer64")) {
    list(numbers = as.double(values))
  } else if (is.double(values)) {
    list(numbers = values)
  } else if (is.integer(values)) {
    list(integers = values)
  }
}

# Times are given by the clock of their own zone, as codes into seconds since 1970.
describe_times <- function(values) {
  clock <- as.POSIXlt(values)
  seconds <- 86400 * as.double(as.Date(clock)) + 3600 * clock$hour + 60 * clock$min + clock$sec
  distinct <- sort(unique(seconds[is.finite(seconds)]))
  list(integers = match(seconds, distinct), numbers = distinct)
}

# `data` with one more column, whose name `.` would otherwise take for a term.
with_column <- function(data, name, values) {
  if (is_path(data)) {
    abort("with a file, `", name, "` must be one of its columns")
  }
  if (NROW(values) != row_count(data) && length(data) > 0) {
    abort(
      "`",
      name,
      "` has ",
      NROW(values),
      " values, but the data have ",
      row_count(data),
      " rows"
    )
  }
  data[[name]] <- values
  data
}
