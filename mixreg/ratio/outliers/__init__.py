"""`outliers`: scores and p-values against a clean reference."""
