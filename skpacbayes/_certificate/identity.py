"""Which model a certificate is about, and what issued it."""

import platform
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import sklearn

from .._version import __version__
from .fingerprint import fingerprint
from .result import Certificate, sealed


def identified(certificate: Certificate, model: Any) -> Certificate:
    """Return the certificate, marked as being about this fitted model, and sealed.

    This is the last step in issuing one. After it, `dataclasses.replace` gives a certificate that
    fails ``verify``; `charged`, `amended` and ``with_delta`` do not. It vouches for whatever it is
    given, so a caller that builds on an issued certificate must verify that one first.
    """
    versions = certificate._versions or (
        ("numpy", np.__version__),
        ("python", platform.python_version()),
        ("scikit-learn", sklearn.__version__),
        ("scipy", scipy.__version__),
        ("skpacbayes", __version__),
    )
    return sealed(
        replace(
            certificate,
            model=type(model).__name__,
            _fingerprint=fingerprint(model),
            _versions=versions,
        )
    )
