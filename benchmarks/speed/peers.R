# Times one fit by an R peer. Arguments: the job, a CSV file, tau and the peer's package.
# Prints the seconds taken, then the coefficients of the rule at each stage, a line each.
arguments <- commandArgs(trailingOnly = TRUE)
people <- read.csv(arguments[2])
tau <- as.numeric(arguments[3])
covariates <- grep("^[xX]", names(people), value = TRUE)
on_covariates <- function(response) reformulate(covariates, response)

# Entropy learning as Wager's comment runs it: nlm without gradients, and 100 resamples.
entropy <- function() {
  terms <- cbind(1, as.matrix(people[covariates]))
  fit <- function(rows) {
    x <- terms[rows, ]
    treated <- people$A[rows]
    weight <- people$R[rows] / ifelse(treated == 1, mean(treated), 1 - mean(treated))
    nlm(function(b) {
      score <- x %*% b
      mean(weight * (log(1 + exp(score)) - treated * score))
    }, numeric(ncol(x)))$estimate
  }
  replicate(100, fit(sample(nrow(people), replace = TRUE)))
  list(fit(seq_len(nrow(people))))
}

jobs <- list(
  entropy = entropy,
  forest = function() {
    grf::multi_arm_causal_forest(
      as.matrix(people[covariates]), people$y, factor(people$a), num.threads = 1
    )
    list()
  },
  causal_forest = function() {
    grf::causal_forest(as.matrix(people[covariates]), people$y, people$a, num.threads = 1)
    list()
  },
  IPWE_Qopt = function() {
    quantoptr::IPWE_Qopt(
      people, on_covariates("a"), tau, moPropen = on_covariates("a"), p_level = 0
    )["coef.orgn.scale"]
  },
  DR_Qopt = function() {
    quantoptr::DR_Qopt(
      people, on_covariates("a"), tau, moPropen = on_covariates("a"), p_level = 0,
      moCondQuant_0 = on_covariates("y"), moCondQuant_1 = on_covariates("y")
    )["coef.orgn.scale"]
  },
  TwoStg_Qopt = function() {
    quantoptr::TwoStg_Qopt(
      people, tau, a1 ~ x1, a2 ~ x1 + a1 + x2, moPropen1 = a1 ~ x1, p_level = 0
    )[c("coef.orgn.scale.1", "coef.orgn.scale.2")]
  }
)

set.seed(1)
invisible(loadNamespace(arguments[4]))
invisible(capture.output(seconds <- system.time(rules <- jobs[[arguments[1]]]())["elapsed"]))
cat(seconds, "\n")
for (rule in rules) cat(rule, "\n")
