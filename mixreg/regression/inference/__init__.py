"""A fit's estimates, errors and tests, under the user's names."""
