# Writes paper.json: R's answers for margins, tests of terms, partial proportional odds, smooths
# and calibration. Run it in this folder.
library(splines)
library(survey)
library(marginaleffects)
read <- function(file) read.csv(file, stringsAsFactors = TRUE)
births <- read("reference/data/birthwt.csv")
women <- read("new-models/data/contraception.csv")
schools <- read("new-models/data/schools_stratified.csv")
nhanes <- read("new-models/data/nhanes.csv")
wine <- read("new-models/data/wine_judges.csv")
tight <- list(epsilon = 1e-13, maxit = 100)

# R is told our covariance, our degrees of freedom, and Hotelling's scaling of joint tests.
analysed <- function(model, rows, at, by, covariance = vcov(model), df = Inf, weights = FALSE) {
  column <- names(at)
  risks <- avg_predictions(
    model,
    newdata = rows,
    variables = at,
    by = c(by, column),
    vcov = covariance,
    wts = weights,
    df = df
  )
  compared <- function(...) {
    found <- avg_comparisons(
      model,
      newdata = rows,
      variables = at,
      by = by,
      vcov = covariance,
      wts = weights,
      df = df,
      ...
    )
    found <- found[order(found[[by]]), ]
    list(
      estimate = found$estimate,
      std_error = found$std.error,
      p_value = found$p.value,
      lower = found$conf.low
    )
  }
  risks <- risks[order(risks[[by]]), ]
  tests <- car::Anova(
    model,
    type = 2,
    test.statistic = if (inherits(model, "svyglm")) "Chisq" else "Wald",
    vcov. = covariance
  )
  tests <- tests[rownames(tests) != "Residuals", ]
  q <- tests$Df
  p <- if (is.finite(df)) {
    pf(tests$Chisq * (df - q + 1) / (df * q), q, df - q + 1, lower.tail = FALSE)
  } else {
    tests[[3]]
  }
  list(
    risks = list(estimate = risks$estimate, std_error = risks$std.error),
    risk_difference = compared(),
    risk_ratio = compared(comparison = "lnratioavg"),
    marginal_odds_ratio = compared(comparison = "lnoravg"),
    odds_ratio = compared(type = "link"),
    tests = as.list(setNames(p, sub("at_knots(age)", "ns(age, 3)", rownames(tests), fixed = TRUE)))
  )
}

plain <- glm(low ~ race * smoke + ns(lwt, 3) + age, binomial, births, control = tight)
# marginaleffects would place the knots anew at the ages that it is asked about, so they are fixed.
at_knots <- function(x) {
  ns(x, knots = quantile(women$age, 1:2 / 3), Boundary.knots = range(women$age))
}
clustered <- glm(use ~ at_knots(age) * urban + livch, binomial, women, control = tight)
nhanes$race <- factor(nhanes$race)
nhanes$RIAGENDR <- factor(nhanes$RIAGENDR)
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = nhanes)
surveyed <- svyglm(
  HI_CHOL ~ race * RIAGENDR + agecat,
  design,
  family = quasibinomial,
  control = tight
)
answers <- list(
  plain = analysed(plain, births, list(smoke = c("no", "yes")), "race"),
  clustered = analysed(
    clustered,
    women,
    list(age = c(-10, 5)),
    "urban",
    sandwich::vcovCL(clustered, women$district, type = "HC0"),
    59
  ),
  survey = analysed(
    surveyed,
    na.omit(nhanes),
    list(RIAGENDR = c("1", "2")),
    "race",
    df = degf(design),
    weights = "WTMEC2YR"
  )
)

# The same spline in rms's basis, where every column but the first is non-linear.
knots <- quantile(births$lwt, 0:3 / 3)
curved <- glm(low ~ race + rms::rcs(lwt, knots), binomial, births, control = tight)
answers$nonlinear <- car::linearHypothesis(curved, diag(6)[5:6, ])$Chisq[2]
pairs <- pairs(emmeans::emmeans(plain, ~ race | smoke), adjust = "holm", reverse = TRUE)
answers$pairwise <- list(p_value = summary(pairs)$p.value, lower = confint(pairs)$asymp.LCL)

# ordinal puts a nominal effect on the cut points, and so with the other sign. It has no robust
# errors, so those are the survey package's totals of the rows' scores.
partial <- function(formula, nominal, rows, design = NULL) {
  rows$w <- if (is.null(design)) 1 else weights(design) / mean(weights(design))
  environment(formula) <- environment()
  model <- ordinal::clm(
    formula,
    nominal = nominal,
    data = rows,
    weights = w,
    control = list(gradTol = 1e-9)
  )
  covariance <- vcov(model)
  if (!is.null(design)) {
    by_row <- function(values) {
      model$coefficients <- values
      log(predict(model, rows)$fit)
    }
    scores <- numDeriv::jacobian(by_row, coef(model)) / mean(weights(design))
    covariance <- covariance %*% vcov(svytotal(scores, design)) %*% covariance
  }
  list(
    names = names(coef(model)),
    estimate = unname(coef(model)),
    std_error = unname(sqrt(diag(covariance))),
    log_likelihood = model$logLik
  )
}
wine$rating <- ordered(wine$rating)
schools$band <- cut(schools$mobility, c(-1, 10, 15, 20, 100), ordered_result = TRUE)
answers$partial <- list(
  plain = partial(rating ~ temp, ~contact, wine),
  clustered = partial(rating ~ temp, ~contact, wine, svydesign(~judge, probs = ~1, data = wine)),
  survey = partial(
    band ~ meals,
    ~ell,
    schools,
    svydesign(~1, strata = ~stype, weights = ~pw, data = schools)
  )
)

smoothed <- function(formula, family) {
  model <- mgcv::gam(
    formula,
    family,
    women,
    method = "REML",
    control = list(epsilon = 1e-11, newton = list(conv.tol = 1e-9))
  )
  found <- predict(model, women[1:5, ], se.fit = TRUE)
  list(
    edf = I(summary(model)$edf),
    p_value = I(summary(model)$s.pv),
    eta = found$fit,
    std_error = found$se.fit
  )
}
answers$smooths <- list(
  probit = smoothed(use ~ s(age, bs = "cr", k = 15) + urban, binomial("probit")),
  by = smoothed(use ~ s(age, bs = "cr", by = urban) + urban + livch, binomial)
)

first <- glm(use ~ age + urban, binomial, women[1:1000, ])
second <- glm(use ~ age + I(age^2) + urban + livch, binomial, women[1:1000, ])
later <- women[-(1:1000), ]
y <- later$use == "Y"
eta <- predict(second, later)
knots <- qlogis(quantile(plogis(eta), c(0.05, 0.35, 0.65, 0.95)))
curve <- glm(
  y ~ ns(eta, knots = knots[2:3], Boundary.knots = knots[c(1, 4)]),
  binomial,
  control = tight
)
delong <- pROC::roc.test(
  pROC::roc(y, eta, quiet = TRUE),
  pROC::roc(y, predict(first, later), quiet = TRUE)
)
answers$evaluation <- list(
  line = confint.default(glm(y ~ eta, binomial, control = tight)),
  ici = mean(abs(fitted(curve) - plogis(eta))),
  shift = confint.default(glm(y ~ offset(eta), binomial, control = tight))[1, ],
  z = unname(delong$statistic)
)
ratio <- plain$null.deviance - plain$deviance
slopes <- length(coef(plain)) - 1
answers$n_needed <- pmsampsize::pmsampsize(
  "b",
  csrsquared = (1 - slopes / ratio) * (1 - exp(-ratio / nrow(births))),
  parameters = slopes,
  prevalence = mean(births$low)
)$sample_size
jsonlite::write_json(answers, "paper.json", digits = 12, auto_unbox = TRUE)
