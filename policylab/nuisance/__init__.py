"""Models of the treatment and the outcome that the estimators lean on."""
