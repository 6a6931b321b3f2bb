"""What follows from a fitted mixture: errors, resampling, risks and checks."""
