"""What every kind of certificate can do: be sealed, checked and stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self, TypeVar

from .._storage import strict_json
from .._storage.fingerprint import matches
from .._storage.pickling import read_state, write_state
from .plain_claims import from_plain, to_plain
from .provenance import (
    Provenance,
    read_provenance,
    write_provenance,
)
from .reading import read_version
from .writing import digest, write_document

# What an inequality raises for terms that are not its own.
BAD_TERMS = (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError)

# Platforms differ in the last digits of exp, log and log-gamma, and the binomial tail of many rows
# magnifies that. A smaller edit than this is still caught, by the digest.
_RECOMPUTATION_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True, repr=False)
class Sealed(Provenance, ABC):
    """A subclass is a frozen dataclass whose fields are plain data, claims, or tuples of them."""

    _FORMAT: ClassVar[str]  # the JSON's "format", which starts with "skpacbayes "

    # Of everything else, as it was issued. It is carried along, and never made afresh on saving.
    _digest: str = ""

    @abstractmethod
    def _write(self) -> dict[str, Any]:
        """Return the subclass's own entries in the JSON document."""

    @classmethod
    @abstractmethod
    def _read(cls, document: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the subclass's own fields, from what `_write` wrote."""

    @abstractmethod
    def _recomputed(self) -> Iterable[tuple[float, float]]:
        """Yield each stored bound, with the value that its terms give."""

    def to_json(self) -> str:
        """Return the certificate as strict JSON, which `from_json` reads back exactly.

        It holds every term at full precision, the estimator's parameters, the library versions
        at the time of the fit, and fingerprints of the model and the data. It holds no row of data
        and no weight. A certificate that fails `verify` still fails it after being stored.

        Returns
        -------
        str
            The JSON, in ASCII. Infinity is the string ``"inf"``.
        """
        text = write_document({**self._content(), "digest": self._digest})
        try:
            self._from_document(strict_json.parse(text))
        except ValueError as error:
            raise ValueError(f"This certificate could not be read back: {error}.") from error
        return text

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. Call `verify` before relying on it.

        Parameters
        ----------
        text : str or bytes
            The contents of the file. Bytes may be UTF-8, UTF-16 or UTF-32, with or without a
            byte order mark.

        Returns
        -------
        certificate
            A certificate equal to the one that was stored.

        Raises
        ------
        ValueError
            If the text is damaged, is over 4 MB, or has a newer format than this release reads.
        """
        if not isinstance(text, str | bytes | bytearray):
            raise TypeError(
                f"from_json takes text or bytes, such as Path(name).read_bytes(); got "
                f"{type(text).__name__}."
            )
        try:
            document = strict_json.parse(text)
            certificate = cls._from_document(document)
            del document["digest"]
            is_whole = digest(document) == digest(certificate._content())
        except (ValueError, OverflowError) as error:
            raise ValueError(f"Cannot read this certificate: {error}.") from error
        # The file repeats some figures for its readers. An edit to one must not be lost on loading.
        return certificate if is_whole else replace(certificate, _digest="altered")

    def verify(self, model: Any = None) -> bool:
        """Check that the certificate is as it was issued, and that its terms give its bounds.

        This detects edits and damage. It is no signature: whoever sets out to forge a certificate
        can compute a new digest. Nor can it tell whether ``assumptions`` hold.

        Parameters
        ----------
        model : estimator, default=None
            One of this library's estimators, or a pipeline or a fitted search around one. If
            given, that estimator must predict with the very numbers that were certified. If
            a pipeline was certified, its steps must be the same too, except under a certificate
            that was stored in format 1.

        Returns
        -------
        bool
            Whether every check passed.

        Raises
        ------
        ValueError
            If a model is given, but the certificate is about another library's model, and so has
            no fingerprint to compare.
        """
        if not (self._is_sealed() and self._follows_from_terms()):
            return False
        if model is None:
            return True
        if self._fingerprint is None:
            raise ValueError(
                f"This certificate has no fingerprint of its {self.model}: only skpacbayes's own "
                "estimators have one. Call verify() without a model to check the figures."
            )
        return matches(model, self._fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        return write_state({each.name: to_plain(getattr(self, each.name)) for each in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = {name: from_plain(value) for name, value in read_state(state).items()}
        # A field that is not stored has its default, which is an attribute of the class.
        vars(self).update({"_format_version": 1, **stored})

    def _content(self) -> dict[str, Any]:
        """Return all that is stored, but for the digest."""
        return {
            "format": self._FORMAT,
            "format_version": self._format_version,
            "model": self.model,
            **self._write(),
            **write_provenance(self),
        }

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        try:
            version = read_version(document, cls._FORMAT)
            return cls(
                **cls._read(document, version),
                **read_provenance(document, version),
                _digest=strict_json.typed(document["digest"], str, "digest"),
            )
        except KeyError as error:
            raise ValueError(f'"{error.args[0]}" is missing') from error

    def _is_sealed(self) -> bool:
        try:
            return self._digest == digest(self._content())
        except (ValueError, TypeError, ArithmeticError):
            return False

    def _follows_from_terms(self) -> bool:
        try:
            return all(
                math.isclose(stored, again, rel_tol=_RECOMPUTATION_TOLERANCE)
                for stored, again in self._recomputed()
            )
        except BAD_TERMS:
            return False


AnySealed = TypeVar("AnySealed", bound=Sealed)


def sealed(certificate: AnySealed) -> AnySealed:
    return replace(certificate, _digest=digest(certificate._content()))


def amended(certificate: AnySealed, **changes: Any) -> AnySealed:
    """Return the certificate with new fields, sealed again only if its seal was unbroken."""
    changed = replace(certificate, **changes)
    return sealed(changed) if certificate._is_sealed() else changed
