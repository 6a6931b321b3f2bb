"""From a call's frame and formulas to the arrays of a mixture, and back."""
