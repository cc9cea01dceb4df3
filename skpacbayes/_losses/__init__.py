"""Losses: what a row costs a point, or a Gaussian, and the derivatives."""
