"""A decision rule whose one setting is chosen by tests of what is required of it."""
