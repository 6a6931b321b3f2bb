"""Errors, workers, progress and the numerics that every layer shares."""
