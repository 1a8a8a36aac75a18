# Seconds to grow a tree with cp = 0 and 10-fold validation: the best of three, reading aside.
# Arguments: a CSV file and its target.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE, check.names = FALSE)
fit <- function() rpart(reformulate(".", arguments[2]), rows, cp = 0, xval = 10, maxcompete = 0)
seconds <- replicate(3, system.time(tree <<- fit())[["elapsed"]])
cat(min(seconds), sum(tree$frame$var == "<leaf>"))
