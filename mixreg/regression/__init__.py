"""`mixreg()`, and the result that it returns."""
