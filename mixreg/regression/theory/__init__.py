"""The oracle inequality: `oracle()` and `risk_study()`."""
