"""The walk through a nested model, and what scikit-learn's wrappers do on the way."""
