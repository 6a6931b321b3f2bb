"""The estimators that `method=` names: those of Kanamori, Hido and Sugiyama, and their rivals."""
