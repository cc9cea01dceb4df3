"""The warning and the error that are the library's own."""

__all__ = ["UncertifiableError", "VacuousBoundWarning"]


class VacuousBoundWarning(UserWarning):
    """The certificate is true but says nothing: its bound is the largest possible loss."""


class UncertifiableError(ValueError):
    """No true certificate exists for this model. The message names the step and the fix."""
