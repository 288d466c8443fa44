# Races the R package against glm and its fast replacements: Rscript bench/from_r.R
# A time is the best of several runs, and includes the standard errors.
library(oddsfit)

simulated <- function(rows) {
  set.seed(1)
  numbers <- matrix(rnorm(10 * rows), rows, dimnames = list(NULL, paste0("x", 1:10)))
  factors <- lapply(c(a = 2, b = 3, c = 5, d = 8, e = 12), function(count) {
    factor(sample(letters[seq_len(count)], rows, TRUE))
  })
  score <- numbers %*% rnorm(10, sd = 0.3) + 0.1 * as.integer(factors$d) - 1
  data.frame(y = rbinom(rows, 1, plogis(score)), numbers, factors)
}

entrants <- list(
  oddsfit = function(formula, rows) oddsfit(formula, rows),
  glm = function(formula, rows) glm(formula, binomial, rows),
  fastglm = function(formula, rows) {
    fastglm::fastglm(model.matrix(formula, rows), rows$y, binomial(), method = 2)
  },
  speedglm = function(formula, rows) speedglm::speedglm(formula, rows, binomial()),
  fixest = function(formula, rows) fixest::feglm(formula, rows, binomial, nthreads = 2),
  "fixest, absorbed" = function(formula, rows) {
    absorbed <- as.formula(paste("y ~", paste0("x", 1:10, collapse = " + "), "| a + b + c + d + e"))
    fixest::feglm(absorbed, rows, binomial, nthreads = 2, notes = FALSE)
  }
)

race <- function(count, terms, names, repeats) {
  rows <- simulated(count)
  formula <- reformulate(setdiff(names(rows), "y")[terms], "y")
  for (name in names) {
    if (name != "glm" && !requireNamespace(sub(",.*", "", name), quietly = TRUE)) {
      next
    }
    once <- function() entrants[[name]](formula, rows)
    seconds <- min(replicate(
      3,
      system.time(
        for (run in seq_len(repeats)) {
          once()
        }
      )[["elapsed"]]
    ))
    cat(sprintf(
      "%7d rows  %-17s %9.2f ms  %.7f\n",
      count,
      name,
      1e3 * seconds / repeats,
      coef(once())[["x1"]]
    ))
  }
}

race(500000, 1:15, names(entrants), 1)
race(200, c(1:4, 12), c("oddsfit", "glm"), 200)
