# Grows with cp = 0, cuts at the lowest 10-fold error, and predicts the test rows.
# Arguments: a CSV with a logical column `.test`, the target, the task, a seed, the output file.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE, check.names = FALSE)
is_test <- rows$.test == 1
rows$.test <- NULL
method <- if (arguments[3] == "classification") "class" else "anova"
set.seed(as.integer(arguments[4]))
grown <- rpart(reformulate(".", arguments[2]), rows[!is_test, ], method = method, cp = 0, xval = 10)
pruned <- prune(grown, cp = grown$cptable[which.min(grown$cptable[, "xerror"]), "CP"])
write.csv(predict(pruned, rows[is_test, ]), arguments[5], row.names = FALSE)
cat(sum(pruned$frame$var == "<leaf>"))
