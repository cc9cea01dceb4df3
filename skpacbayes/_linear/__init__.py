"""The two linear estimators: their trusted priors, their solvers, and the paper's modes."""
