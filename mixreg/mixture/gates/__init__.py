"""The models of the mixing weights."""
