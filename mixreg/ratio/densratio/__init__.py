"""`densratio`: the weights that make one sample stand in for another."""
