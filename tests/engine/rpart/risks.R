# Prints, as JSON, rpart's unshrunk tree of rates, and what survival and stats say of its nodes.
# Arguments: a CSV with `.time`, `.events`, `.weight` and features, "poisson" or "exp",
# the greatest depth, and the fewest rows in a leaf.
library(rpart)
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
is_survival <- arguments[2] == "exp"
fewest <- as.integer(arguments[4])
features <- grep("^[.]", names(rows), value = TRUE, invert = TRUE)
outcome <- if (is_survival) "Surv(.time, .events)" else "cbind(.time, .events)"

# rpart's baseline hazard ignores weights, so for survival it is given copies in their place.
given <- if (is_survival) transform(rows[rep(seq_len(nrow(rows)), rows$.weight), ], .weight = 1) else rows
tree <- rpart(reformulate(features, outcome), given, weights = .weight, method = arguments[2],
              parms = list(shrink = 0), cp = 0, xval = 0, maxcompete = 0,
              maxdepth = as.integer(arguments[3]), minbucket = fewest, minsplit = 2 * fewest)
frame <- tree$frame
ids <- as.integer(rownames(frame))
numbered <- tree
numbered$frame$yval <- ids
leaf <- predict(numbered, rows)
primary <- cumsum(c(1, (frame$var != "<leaf>") + frame$nsurrogate))

numbers <- function(x) ifelse(is.na(x), "null", sprintf("%.12g", as.numeric(x)))
listed <- function(x) paste0("[", paste(numbers(x), collapse = ","), "]")
object <- function(fields) paste0("{", paste0('"', names(fields), '":', fields, collapse = ","), "}")

describe <- function(at) {
  below <- floor(log2(leaf)) - floor(log2(ids[at]))
  own <- rows[below >= 0 & leaf %/% 2^below == ids[at], ]
  events <- sum(own$.weight * own$.events)
  fields <- c(id = ids[at], rows = nrow(own), events = events, rate = numbers(frame$yval[at]),
              deviance = numbers(frame$dev[at]))
  if (frame$var[at] != "<leaf>") {
    split <- tree$splits[primary[at], ]
    fields <- c(fields, feature = paste0('"', frame$var[at], '"'),
                threshold = numbers(if (abs(split[["ncat"]]) == 1) split[["index"]] else NA))
  }
  if (!is_survival) {
    return(object(c(fields, interval = listed(poisson.test(events, sum(own$.weight * own$.time))$conf.int))))
  }
  fit <- survfit(Surv(.time, .events) ~ 1, own, weights = .weight)
  steps <- which(fit$n.event > 0)
  count <- length(steps)  # Of over 200 steps a node lists only some, with the first and the last.
  steps <- steps[unique(c(min(1, count), if (count <= 200) ceiling(count * 1:2 / 3), count))]
  curve <- c(times = "time", survival = "surv", low = "lower", high = "upper", at_risk = "n.risk")
  object(c(fields, median = numbers(summary(fit)$table[["median"]]),
           curve = object(sapply(curve, function(name) listed(fit[[name]][steps])))))
}

rows$.risk <- predict(tree, rows)
ranking <- if (is_survival) concordance(Surv(.time, .events) ~ .risk, rows, weights = .weight, reverse = TRUE)
cat(object(c(
  leaves = listed(rev(tree$cptable[, "nsplit"] + 1)),
  prices = listed(rev(tree$cptable[, "CP"]) * frame$dev[1]),
  concordance = numbers(if (is_survival) ranking$concordance else NA),
  nodes = paste0("[\n", paste(sapply(seq_along(ids), describe), collapse = ",\n"), "]")
)))
