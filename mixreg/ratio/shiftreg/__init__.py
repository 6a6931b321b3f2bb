"""`shiftreg`: regression and classification under covariate shift."""
