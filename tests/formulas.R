# Writes formulas.json: R's own fits of the formulas that test_formulas.py checks.
library(splines)
library(rms)
d <- read.csv("reference/data/birthwt.csv", stringsAsFactors = TRUE)
extend <- function(d) {
  transform(d, heaped = pmax(age - 23, 0), gappy = ifelse(lwt %% 5 == 1, NA, age))
}
formulas <- c(
  "low ~ 0 + race + smoke",
  "low ~ age:race",
  "low ~ race:smoke - 1",
  "low ~ smoke/age",
  "low ~ (age + race + smoke)^2",
  "low ~ age * race - race",
  "low ~ poly(age, 3)",
  "low ~ ns(lwt, 4)",
  "low ~ ns(age, 2) * race",
  "low ~ scale(lwt) + sqrt(age)",
  "low ~ log(lwt) + I(age^2/100) + I(age > 25)",
  "I(lwt < 120) ~ age + offset(-0.1 * ptl)",
  "low ~ ns(heaped, 3)",
  "low ~ ns(lwt, knots = c(140, 110))",
  "low ~ ns(lwt, df = 3, Boundary.knots = c(100, 180))",
  "low ~ bs(lwt, df = 5)",
  "low ~ bs(lwt)",
  "low ~ bs(lwt, knots = 120, degree = 2) + bs(age, knots = c(20, 25), degree = 1)",
  "low ~ rcs(lwt)",
  "low ~ rcs(lwt, 3) + rcs(age, 7)",
  "low ~ rcs(lwt, c(100, 120, 150))",
  "low ~ rcs(heaped, 4)",
  "low ~ rcs(pmin(lwt, 140), 4)",
  "low ~ rcs(pmin(pmax(age, 19), 24), 5)",
  "low ~ poly(lwt, 2, raw = TRUE)",
  "low ~ cut(age, c(0, 20, 25, Inf))",
  "low ~ cut(age, breaks = c(10, 20, 45), right = FALSE, include.lowest = TRUE)",
  "low ~ cut(lwt, c(-Inf, 120, Inf), labels = c('light', 'heavy')) * smoke",
  "low ~ ifelse(age > 25, lwt, 0) + ifelse(race == 'white', 'white', 'not')",
  "low ~ pmin(age, 30) + pmax(lwt, 4 * age, 110)",
  "low ~ I(race %in% c('black', 'other')) + I(!age %in% 18:22)",
  "low ~ race + age %in% race",
  "low ~ is.na(gappy) + ifelse(is.na(gappy), 0, gappy)",
  "low ~ I(is.na(gappy) | gappy > 25)",
  "low ~ ifelse(smoke == 'yes', gappy, 20) + ifelse(lwt > 301, NA, lwt)",
  "low ~ relevel(race, 'white') + relevel(factor(age > 22), ref = 'TRUE')"
)
new <- extend(transform(d[c(1, 2, 3), ], age = c(10, 30, 42), lwt = c(60, 130, 300)))
numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
entry <- function(f) {
  m <- glm(as.formula(f), binomial, extend(d), control = list(epsilon = 1e-14))
  sprintf('  "%s": [%s, %s]', f, numbers(coef(m)), numbers(predict(m, new, type = "response")))
}
writeLines(c("{", paste(sapply(formulas, entry), collapse = ",\n"), "}"), "formulas.json")
