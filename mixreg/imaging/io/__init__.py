"""Cubes in, and maps out."""
