"""A threshold that is chosen by tests of what is required of it."""
