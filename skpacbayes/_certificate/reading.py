"""Opening a stored certificate of either class."""

import os
from pathlib import Path
from typing import cast

from .._storage.strict_json import MAX_SIZE
from .body import read_json
from .certificate import Certificate
from .metrics import MetricsCertificate


def read_certificate(source: str | bytes | os.PathLike[str]) -> Certificate | MetricsCertificate:
    """Return the certificate that ``to_json`` stored. Call ``verify`` before relying on it.

    Parameters
    ----------
    source : path, str or bytes
        A file's path, or its contents. A file that cannot be opened raises an OSError. Contents
        that are no certificate, are damaged, are over 4 MB, or have a newer format than this
        release reads raise a ValueError.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skpacbayes import PACBayesLogisticClassifier, read_certificate
    >>> model = PACBayesLogisticClassifier().fit(*load_iris(return_X_y=True))
    >>> read_certificate(model.certificate_.to_json()).verify(model)
    True
    """
    if not isinstance(source, str | bytes | bytearray | os.PathLike):
        raise TypeError(
            f"read_certificate takes a path, text or bytes; got {type(source).__name__}."
        )
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        with Path(source).open("rb") as file:
            source = file.read(MAX_SIZE + 1)
    found = read_json(source, Certificate, MetricsCertificate)
    return cast(Certificate | MetricsCertificate, found)


def _is_path(text: str) -> bool:
    is_contents = "\n" in text or text.lstrip("\ufeff \t")[:1] in ("{", "[", "")
    return not is_contents or os.path.isfile(text)
