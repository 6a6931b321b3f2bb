"""From the samples that a user passes to the numeric features that the estimators see."""
