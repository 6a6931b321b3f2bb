"""`densreg`: the conditional density, as an average of many mixtures."""
