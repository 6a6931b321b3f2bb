"""A fit's plots."""
