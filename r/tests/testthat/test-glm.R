test_that("the methods are those of glm", {
  fits <- expect_like_glm(glm(low ~ age + race * smoke + log(lwt), binomial, births), births[9:1, ])
  expect_same <- function(method, ..., tolerance = 1e-6, whole = TRUE) {
    both <- lapply(fits, method, ...)
    expect_equal(both[[1]], both[[2]], tolerance = tolerance, ignore_attr = !whole)
  }
  for (method in c(logLik, AIC, BIC, nobs, df.residual, predict, formula)) {
    expect_same(method)
  }
  for (type in c("deviance", "pearson", "response")) {
    expect_same(residuals, type)
  }
  expect_same(function(fit) coef(summary(fit)))
  expect_same(function(fit) model.matrix(fit)[-1, ])
  expect_same(function(fit) suppressMessages(confint(fit, level = 0.9)), tolerance = 1e-3)
  expect_same(function(fit) as.matrix(anova(fit, test = "Chisq")))
  expect_same(function(fit) as.matrix(anova(update(fit, . ~ . - age), fit, test = "Chisq")))
})

test_that("links, counts, weights, offsets and subsets are given as to glm", {
  expect_like_glm(glm(low ~ lwt, family = binomial("probit"), data = births), births[1:3, ])
  expect_like_glm(glm(cbind(incidence, healthy) ~ factor(period), binomial, read("cbpp")))
  expect_like_glm(glm(cbind(incidence, healthy) ~ period, quasibinomial, read("cbpp")))
  herds <- transform(read("cbpp"), size = incidence + healthy)
  expect_like_glm(glm(incidence / size ~ period, binomial, herds, weights = size))
  counted <- transform(births[c("low", "age", "lwt")], n = births$ftv + 1)
  expect_like_glm(glm(low ~ age, binomial, counted, weights = n))
  expect_like_glm(glm(low ~ ., binomial, counted, weights = n + 1))
  expect_like_glm(glm(low ~ age, binomial, births, offset = lwt / 100), births[1:3, ])
  least <- 20
  expect_like_glm(glm(low ~ race, binomial, births, subset = age > least & race != "other"))
  expect_like_glm(glm(low ~ race, binomial, births, subset = -(1:10)))
})

test_that("columns mean what they mean in R", {
  rows <- data.frame(
    ill = factor(ifelse(births$low == 1, "no", "yes"), c("yes", "no")),
    race = factor(births$race, c("white", "other", "black", "unused")),
    smokes = births$smoke == "yes",
    word = c("b", "C", "a"),
    "\ubab8 \ubb34\uac8c" = births$lwt,
    day = as.Date("2020-01-01") + births$age,
    check.names = FALSE
  )
  rows[2, "race"] <- rows[5, "smokes"] <- rows[7, 5] <- NA
  expect_like_glm(glm(ill ~ ., binomial, rows[1:4]), rows[1:9, ])
  expect_like_glm(glm(smokes ~ race + day, binomial, rows), rows[1:9, ])
  expect_like_glm(glm(low ~ I(age > 25) + cut(lwt, c(0, 120, 300)) * smoke, binomial, births[-1, ]))
  wide <- oddsfit(ill ~ ., rows[c(1, 5)])
  expect_equal(unname(coef(wide)), unname(coef(glm(rows$ill ~ rows[[5]], binomial))))
  expect_identical(names(coef(wide))[2], "`\ubab8 \ubb34\uac8c`")
  ranked <- transform(rows, race = as.ordered(race))
  expect_equal(coef(oddsfit(ill ~ race, ranked)), coef(oddsfit(ill ~ race, rows)))
})

test_that("value labels make a factor, and declared missing values are left out", {
  codes <- replace(as.double(births$race), 1:3, 9)
  labels <- c(black = 1, other = 2, white = 3, refused = 9)
  rows <- births["low"]
  rows$race <- structure(
    codes,
    labels = labels,
    na_values = 9,
    label = "Mother's race",
    class = "haven_labelled"
  )
  fit <- oddsfit(low ~ race, rows)
  expect_equal(coef(fit), coef(oddsfit(low ~ race, births[-(1:3), ])))
  expect_output(print(paper_table(fit)), "Mother's race")
})

test_that("names are found in the formula's environment", {
  outside <- births$lwt
  knots <- c(20, 25)
  expect_like_glm(glm(low ~ outside + poly(age, 2), binomial, births))
  expect_like_glm(glm(births$low ~ births$age + outside, family = binomial))
  curved <- low ~ splines::ns(age, knots = knots)
  expect_equal(
    fitted(oddsfit(curved, births)),
    fitted(glm(curved, binomial, births)),
    tolerance = 1e-6
  )
  expect_error(oddsfit(low ~ as.numeric(race), births), "is a factor", class = "oddsfit_error")
  expect_error(oddsfit(low ~ tanh(age), births), "tanh", class = "oddsfit_error")
})

test_that("a file gives the fit of its rows", {
  fit <- oddsfit(low ~ age + race, test_path("data", "birthwt.csv"), subset = lwt > 100)
  other <- oddsfit(low ~ age + race, births, subset = lwt > 100)
  expect_equal(coef(fit), coef(other))
  expect_equal(residuals(fit), residuals(other), ignore_attr = TRUE)
})

test_that("broom and emmeans have glm's answers", {
  fits <- expect_like_glm(glm(low ~ race * smoke + poly(age, 2), binomial, births))
  found <- tidy(fits[[1]], conf.int = TRUE, exponentiate = TRUE)
  expect_equal(found$estimate, exp(unname(coef(fits[[2]]))))
  expect_equal(found$conf.low, exp(unname(confint(fits[[1]])[, 1])))
  expect_equal(glance(fits[[1]])$AIC, AIC(fits[[2]]))
  expect_equal(augment(fits[[1]])$.hat, unname(hatvalues(fits[[2]])), tolerance = 1e-5)
  skip_if_not_installed("emmeans")
  means <- lapply(fits, function(fit) {
    summary(emmeans::emmeans(fit, ~ race | smoke), type = "response")
  })
  expect_equal(
    means[[1]][c("prob", "SE")],
    means[[2]][c("prob", "SE")],
    tolerance = 1e-5,
    ignore_attr = TRUE
  )
})

test_that("no rows have no predictions", {
  fit <- oddsfit(low ~ age + race, births)
  for (type in c("link", "response", "class")) {
    expect_length(predict(fit, births[0, ], type = type), 0)
  }
  expect_equal(nrow(predict(fit, births[0, ], interval = TRUE)), 0)
})

test_that("na.exclude pads the rows that were left out", {
  births$age[c(2, 5)] <- NA
  fits <- expect_like_glm(glm(low ~ age, family = binomial, data = births, na.action = na.exclude))
  expect_equal(residuals(fits[[1]]), residuals(fits[[2]]))
  expect_equal(nrow(augment(fits[[1]])), 187)
  expect_error(oddsfit(low ~ age, births, na.action = na.pass), "na.omit or na.exclude")
})

test_that("influence, fields, intervals and lmtest's table are glm's", {
  fits <- expect_like_glm(glm(low ~ age + race, family = binomial, data = births))
  for (of in c(hatvalues, cooks.distance, function(own) own[c("deviance", "aic")])) {
    expect_equal(of(fits[[1]]), of(fits[[2]]), tolerance = 1e-6)
  }
  link <- predict(fits[[2]], births[1, ], se.fit = TRUE)
  bounds <- predict(fits[[1]], births[1, ], interval = "confidence", level = 0.5)[2:3]
  expected <- plogis(link$fit + qnorm(c(0.25, 0.75)) * link$se.fit)
  expect_equal(unname(unlist(bounds)), expected, tolerance = 1e-6)
  skip_if_not_installed("lmtest")
  tables <- lapply(fits, function(own) lmtest::coeftest(own)[, 4])
  expect_equal(tables[[1]], tables[[2]], tolerance = 1e-5)
})

test_that("what would change glm's numbers is not passed over in silence", {
  fit <- oddsfit(low ~ age + race, births)
  expect_error(predict(fit, new_data = births), "no argument `new_data`")
  expect_error(predict(fit, births, re.form = NA), "averaged over groups")
  expect_error(vcov(fit, type = "HC3"), "chosen in the fit")
  contrasts(births$race) <- contr.sum(3)
  expect_warning(oddsfit(low ~ ., births[c("low", "race")]), class = "oddsfit_contrasts")
})

test_that("an option takes a bare column", {
  births$time <- births$site <- births$lwt %/% 10
  want <- vcov(oddsfit(low ~ age, births, cluster = ~site))
  expect_equal(vcov(oddsfit(low ~ age, births, cluster = site)), want)
  expect_equal(vcov(oddsfit(low ~ age, births, cluster = time)), want)
})
