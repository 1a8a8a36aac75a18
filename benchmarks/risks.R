# rpart on claims or survival. The CSV has `.time` (or exposure), `.events` (or claims) and features.
# Arguments: the CSV, "poisson" or "exp", and then one of:
#   time FOLDS     prints the processor's seconds (with no folds, the best of three) and the leaves
#   predict SEED   cuts at the lowest 10-fold error, and prints the leaves and the `.test` rows' rates
library(rpart)
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
method <- arguments[2]
number <- as.integer(arguments[4])
outcome <- if (method == "exp") Surv(.time, .events) ~ . else cbind(.time, .events) ~ .
leaves <- function(tree) sum(tree$frame$var == "<leaf>")
if (arguments[3] == "time") {
  fit <- function() rpart(outcome, rows, method = method, cp = 0, xval = number, maxcompete = 0, maxsurrogate = 0)
  seconds <- replicate(if (number) 1 else 3, sum(system.time(tree <<- fit())[1:2]))
  cat(min(seconds), leaves(tree))
} else {
  is_test <- rows$.test == 1
  rows$.test <- NULL
  set.seed(number)
  grown <- rpart(outcome, rows[!is_test, ], method = method, cp = 0, xval = 10)
  pruned <- prune(grown, cp = grown$cptable[which.min(grown$cptable[, "xerror"]), "CP"])
  cat(leaves(pruned), format(predict(pruned, rows[is_test, ]), digits = 15))
}
