"""A fit's plots. The `draw_` files take plain arrays, and the others say what to draw."""
