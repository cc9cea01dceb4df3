"""Safety nets: they notice changed steps, and held-out rows that a model has seen."""
