"""Linear algebra: coordinates, rows in them, Gaussians over weights, and decision rules."""
