"""The default estimator: models that fail in different ways, combined on held-out log-loss."""
