"""The mixture of an image's features."""
