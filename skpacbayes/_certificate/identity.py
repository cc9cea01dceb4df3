"""Which model a certificate is about."""

from dataclasses import replace
from typing import Any

from .result import Certificate


def identified(certificate: Certificate, model: Any) -> Certificate:
    """Return the certificate, marked as being about this fitted model."""
    return replace(certificate, model=type(model).__name__)
