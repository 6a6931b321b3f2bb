"""Outlier scores and their p-values."""
