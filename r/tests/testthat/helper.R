read <- function(name) read.csv(test_path("data", paste0(name, ".csv")), stringsAsFactors = TRUE)
births <- read("birthwt")
tight <- list(epsilon = 1e-13, maxit = 100)

# Fits one call by both functions, and compares all that they share.
expect_like_glm <- function(call, newdata = NULL) {
  call <- substitute(call)
  own <- eval(`[[<-`(call, 1, quote(oddsfit)), parent.frame())
  call$control <- tight
  other <- eval(call, parent.frame())
  expect_equal(coef(own), coef(other), tolerance = 1e-7)
  expect_equal(vcov(own), vcov(other), tolerance = 1e-5)
  expect_equal(fitted(own), fitted(other), tolerance = 1e-7)
  expect_equal(deviance(own), deviance(other))
  for (type in if (!is.null(newdata)) c("link", "response")) {
    both <- lapply(list(own, other), predict, newdata, type = type, se.fit = TRUE)
    expect_equal(both[[1]][1:2], both[[2]][1:2], tolerance = 1e-5)
  }
  invisible(list(own, other))
}
