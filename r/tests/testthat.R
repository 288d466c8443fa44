library(testthat)
library(oddsfit)

test_check("oddsfit")
