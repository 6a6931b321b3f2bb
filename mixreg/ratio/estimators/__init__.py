"""The estimators, which see float arrays only."""
