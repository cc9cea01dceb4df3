"""The estimators: validation, parameters, and the steps of one fit."""
