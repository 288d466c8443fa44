#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @export
fixef.oddsfit <- function(object, ...) coef(object)

#' @export
ranef.oddsfit <- function(object, ...) {
  effects <- native("group_effects", object)$fields$effects
  field <- function(name, kind) vapply(effects, `[[`, kind, name)
  in_order <- function(values) factor(values, unique(values))
  all <- data.frame(
    level = field("level", ""),
    term = field("term", ""),
    value = field("estimate", 0)
  )
  lapply(split(all, in_order(field("group", ""))), function(own) {
    columns <- split(own$value, in_order(own$term))
    data.frame(columns, row.names = unique(own$level), check.names = FALSE)
  })
}

#' @export
VarCorr.oddsfit <- function(x, sigma = 1, ...) {
  groupings <- x$summary[["random"]]
  if (is.null(groupings)) {
    abort("this model has no random effects; add one, as in + (1 | site)")
  }
  covariance <- function(own) {
    size <- length(own$terms)
    correlation <- matrix(unlist(own$correlation), size, dimnames = list(own$terms, own$terms))
    deviations <- setNames(own$sd, own$terms)
    structure(
      outer(deviations, deviations) * correlation,
      stddev = deviations,
      correlation = correlation
    )
  }
  setNames(lapply(groupings, covariance), vapply(groupings, `[[`, "", "group"))
}
