test_that("random effects are those of glmer", {
  herds <- read("cbpp")
  fit <- oddsfit(cbind(incidence, healthy) ~ factor(period) + (1 | herd), herds, quadrature = 1)
  # From lme4::glmer.
  expect_equal(attr(VarCorr(fit)$herd, "stddev"), c("(Intercept)" = 0.6421), tolerance = 1e-3)
  expect_equal(ranef(fit)$herd[c("1", "13"), 1], c(0.5896, -0.6901), tolerance = 2e-3)
  expect_equal(plogis(predict(fit)), fitted(fit))
})

test_that("a survey's subset is a domain", {
  schools <- read("schools_stratified")
  least <- 30
  design <- function(...) {
    oddsfit(I(mobility > 15) ~ ell, sampling_weights = "pw", survey_strata = ~stype, ...)
  }
  fit <- oddsfit(
    I(mobility > 15) ~ ell,
    schools,
    subset = meals > least,
    sampling_weights = "pw",
    survey_strata = ~stype
  )
  expect_equal(vcov(fit), vcov(design(data = schools, subset = "meals > 30")))
  expect_false(isTRUE(all.equal(vcov(fit), vcov(design(data = schools[schools$meals > 30, ])))))
})

test_that("other families predict each class", {
  fit <- oddsfit(race ~ lwt, births, family = "multinomial")
  expect_equal(colMeans(fitted(fit)), c(table(births$race)) / 189)
  expect_identical(names(coef(fit))[2], "other:lwt")
  expect_equal(predict(fit), log(fitted(fit)[, -1] / fitted(fit)[, 1]))
  trips <- read("travel_mode")
  choice <- oddsfit(
    choice ~ mode + wait,
    trips,
    "conditional",
    strata = ~individual,
    alternative = "mode"
  )
  expect_equal(sort(effects(choice)$shares), c(30, 58, 59, 63) / 210)
})

test_that("problems are conditions with classes, in R's terms", {
  expect_warning(oddsfit(am ~ wt + qsec + gear, mtcars), class = "oddsfit_separation")
  expect_error(
    oddsfit(low ~ age, births, l1_ratio = 1),
    "give `?penalty =",
    class = "oddsfit_usage_error"
  )
  expect_error(
    oddsfit(low ~ age, births, clustr = "race"),
    "cluster",
    class = "oddsfit_usage_error"
  )
  expect_error(oddsfit(low ~ aeg, births), "age", class = "oddsfit_data_error")
  expect_error(oddsfit(low ~ age, poisson, births), "no logistic model", class = "oddsfit_error")
})

test_that("a model survives saveRDS, its own file and a fork", {
  fit <- oddsfit(low ~ age + race, births, impute = 2)
  path <- tempfile()
  saveRDS(fit, path)
  expect_identical(predict(readRDS(path), births), predict(fit, births))
  loaded <- load_model(save_model(fit, path))
  expect_identical(predict(loaded, births), predict(fit, births))
  expect_identical(vcov(loaded), vcov(fit))
  forked <- parallel::mclapply(1:2, function(own) coef(update(fit)), mc.cores = 2)
  expect_identical(forked[[2]], coef(fit))
})

test_that("an interrupt stops a fit", {
  system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
  found <- tryCatch(
    oddsfit(low ~ age + (1 | ftv), births, method = "bayes", draws = 1e6),
    interrupt = function(own) "stopped"
  )
  expect_identical(found, "stopped")
})

test_that("the analyses, the report and the exports are there", {
  fit <- oddsfit(low ~ smoke + lwt, births)
  risk <- mean(predict(fit, transform(births, smoke = "yes"), type = "response"))
  expect_equal(margins(fit, at = "smoke")$risks[[2]]$estimate, risk)
  expect_equal(effects(fit)$effects[[1]]$risks[2], risk)
  ranks <- wilcox.test(fitted(fit) ~ births$low, exact = FALSE)$statistic
  expect_equal(evaluate_model(fit)$auc, 1 - unname(ranks) / (59 * 130))
  expect_equal(
    coefficient_ratio(fit, "smoke[yes]", "lwt")$estimate,
    coef(fit)[[2]] / coef(fit)[[3]]
  )
  expect_match(readLines(report(fit, tempfile(fileext = ".html"))), "Methods", all = FALSE)
  expect_match(to_sql(fit), "lwt")
  bayes <- update(fit, method = "bayes")
  expect_equal(apply(draws(bayes), 3, median), coef(bayes))
  card <- scorecard(low ~ lwt + race + smoke, births, positive = 1, force = "smoke")
  # Points are rounded, so the mean risk is only near the share of events.
  expect_equal(mean(predict(card, births)$probability), 59 / 189, tolerance = 0.01)
})
