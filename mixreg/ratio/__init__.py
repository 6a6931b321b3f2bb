"""Density ratios, and what is built on them: regression under covariate shift, and outliers."""
