"""From data frames and formulas to float arrays. Only this layer knows formulaic and dtypes."""
