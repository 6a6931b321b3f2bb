"""Regression with importance weights, and the choice of how far to use them."""
