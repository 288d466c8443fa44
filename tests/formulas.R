# Writes formulas.json: R's own fits of the formulas that test_formulas.py checks.
library(splines)
d <- read.csv("reference/data/birthwt.csv", stringsAsFactors = TRUE)
formulas <- c(
  "low ~ 0 + race + smoke", "low ~ age:race", "low ~ race:smoke - 1", "low ~ smoke/age", "low ~ (age + race + smoke)^2",
  "low ~ age * race - race", "low ~ poly(age, 3)", "low ~ ns(lwt, 4)", "low ~ ns(age, 2) * race", "low ~ scale(lwt) + sqrt(age)",
  "low ~ log(lwt) + I(age^2/100) + I(age > 25)", "I(lwt < 120) ~ age + offset(-0.1 * ptl)"
)
new <- transform(d[c(1, 2, 3), ], age = c(10, 30, 42), lwt = c(60, 130, 300))
numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
entry <- function(f) {
  m <- glm(as.formula(f), binomial, d, control = list(epsilon = 1e-14))
  sprintf('  "%s": [%s, %s]', f, numbers(coef(m)), numbers(predict(m, new, type = "response")))
}
writeLines(c("{", paste(sapply(formulas, entry), collapse = ",\n"), "}"), "formulas.json")
