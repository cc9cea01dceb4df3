"""What every certificate can do: be evaluated, charged, sealed, checked, stored and shown."""

import math
import platform
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import scipy
import sklearn

from .._checks import check_number
from .._core.claims import Charges, Claim
from .._nesting.layers import final_estimator
from .._printing import one_line
from .._storage.claims import from_plain, to_plain
from .._storage.codecs import TEXT, Entry, read_entries, write_entries
from .._storage.fingerprint import fingerprint, matches
from .._storage.pickling import read_state, write_state
from .._storage.strict_json import check_contents, digest, parse, read_version, write_document
from .._version import __version__
from .._warnings import warn
from .description import model_fields, parameter_fields
from .fields import FORMAT_VERSION, Fields
from .figures import BAD_TERMS, Line
from .page import as_html, as_page
from .report import ALTERED, Report, note_section, origin_sections
from .views import as_frame, as_markdown, as_text

if TYPE_CHECKING:
    import pandas as pd

MAX_NOTE = 100_000
# Platforms differ in the last digits of exp, log and log-gamma, and the binomial tail of many rows
# magnifies that. A smaller edit than this is still caught, by the digest.
_RECOMPUTATION_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True, repr=False)
class Body(Fields, ABC):
    """A subclass is a frozen dataclass whose fields are plain data, claims, or tuples of them."""

    _FORMAT: ClassVar[str]  # the JSON's "format", which starts with "skpacbayes "
    _ENTRIES: ClassVar[tuple[Entry, ...]]
    _CLAIMS: ClassVar[tuple[str, ...]]  # the fields that hold a claim, or a tuple of them

    @abstractmethod
    def _evaluated(self, delta: float) -> dict[str, Any]:
        """Return the fields that follow from the claims at this level."""

    @abstractmethod
    def _bounds(self) -> Iterable[float]:
        """Yield the bounds, in a form whose relative error is that of the inequalities."""

    @abstractmethod
    def _lines(self) -> list[Line]:
        """Return every bound, in the order in which it is stored."""

    @abstractmethod
    def _report(self) -> Report:
        """Return what a reader is told, apart from the note and the provenance."""

    @abstractmethod
    def _headline(self) -> str:
        """Return the certificate in a few words."""

    @abstractmethod
    def _check_claims(self) -> None:
        """Raise a ValueError if claims that were read do not fit, or would be slow to evaluate."""

    def with_delta(self, delta: float) -> Self:
        """Return a new certificate of the same model at another level, without a refit.

        Parameters
        ----------
        delta : float
            The new probability of a false certificate, in (0, 1). Choose it for its own sake:
            a level picked to reach a wanted bound is not a fixed level. A refit at that level
            could be slightly tighter.
        """
        delta = check_number("delta", delta, 0, 1)
        try:
            bounds = self._evaluated(delta)
        except BAD_TERMS as error:
            raise ValueError(
                "This certificate's bounds cannot be computed again, because a term is missing or "
                f"damaged ({error}). Use an unedited copy, or refit with this delta."
            ) from error
        return amended(self, delta=delta, **bounds)

    def with_note(self, text: str) -> Self:
        """Return a new certificate with a note of your own, such as who ran it and on which data.

        Parameters
        ----------
        text : str
            The note, which replaces any earlier one. It is shown as plain text in every report,
            stored in the JSON and covered by the digest. An empty one removes the note.
        """
        if not isinstance(text, str):
            raise TypeError(f"The note must be a str; got {type(text).__name__}.")
        if len(text) > MAX_NOTE:
            raise ValueError(f"The note has {len(text):,} characters. Cut it to {MAX_NOTE:,}.")
        return amended(self, _note=str.__str__(text), _format_version=FORMAT_VERSION)

    def to_json(self) -> str:
        """Return the certificate as strict JSON in ASCII, which `from_json` reads back exactly.

        It holds every term at full precision, the estimator's parameters, the library versions
        at the time of the fit, and fingerprints of the model and the data. It holds no row of data
        and no weight. A certificate that fails `verify` still fails it after being stored.
        """
        document = {**self._content(), "digest": self._digest}
        text = write_document(document, quotes_long_labels=self._format_version >= 4)
        try:
            self._from_document(parse(text))
        except ValueError as error:
            raise ValueError(f"This certificate could not be read back: {error}.") from error
        return text

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the certificate that `to_json` stored. Call `verify` before relying on it.

        Parameters
        ----------
        text : str or bytes
            The contents of the file. Bytes may be UTF-8, UTF-16 or UTF-32, with or without a
            byte order mark. Text that is damaged, is over 4 MB, or has a newer format than this
            release reads raises a ValueError.
        """
        check_contents(text)
        return read_json(text, cls)

    def verify(self, model: Any = None) -> bool:
        """Say whether the certificate is as it was issued, and its terms give its bounds.

        This detects edits and damage. It is no signature: whoever sets out to forge a certificate
        can compute a new digest. Nor can it tell whether ``assumptions`` hold.

        Parameters
        ----------
        model : estimator, default=None
            One of this library's estimators, or a pipeline or a fitted search around one. If
            given, a linear estimator must predict with the very numbers that were certified, and
            a `CertifiedClassifier` or `CertifiedRegressor` must hold the same fitted model. If
            a pipeline was certified, its steps must be the same too, except under a certificate
            that was stored in format 1. A certificate about another library's model has no
            fingerprint to compare, and raises a ValueError.
        """
        if not (self._is_sealed() and self._follows_from_terms()):
            return False
        if model is None:
            return True
        if self._fingerprint is None:
            raise ValueError(
                f"This certificate has no fingerprint of its {self.model}: only skpacbayes's own "
                "estimators have one, CertifiedClassifier and CertifiedRegressor among them. Call "
                "verify() without a model to check the figures."
            )
        return matches(model, self._fingerprint)

    def summary(self) -> str:
        """Return the certificate as plain text, for someone who was not there.

        It opens with the claim, the estimate, what guessing would score and the rows that were
        used. The assumptions follow, and then the terms, for an auditor. Rounding never makes a
        claim stronger.
        """
        return as_text(self._whole_report())

    def to_markdown(self) -> str:
        """Return `summary` as Markdown, with tables and no headings, so that it fits anywhere."""
        return as_markdown(self._whole_report())

    def to_html(self) -> str:
        """Return `summary` as one styled ``<div>`` in ASCII, with a picture of each bound.

        It has no script, loads nothing, and changes the look of nothing around it. A notebook
        shows the same.
        """
        return as_html(self._whole_report())

    def to_page(self, title: str | None = None) -> str:
        """Return the whole report as a web page, to be saved and handed over, or printed.

        It has the verdict on each requirement, the model's steps, features and threshold, each
        bound with a picture, the assumptions, and then the terms, for an auditor. It is in ASCII,
        has no script and loads nothing. It is dated today: `with_note` can record the fit's date.

        Parameters
        ----------
        title : str, default=None
            The page's title, which is shown as plain text. None names the model.
        """
        if not isinstance(title, str | None):
            raise TypeError(f"The title must be a str or None; got {type(title).__name__}.")
        title = title if title and title.strip() else f"Certificate for a {self.model}"
        return as_page(self._whole_report(), title, date.today())

    def to_frame(self) -> "pd.DataFrame":
        """Return the bounds as a pandas data frame, with a row for each, at full precision.

        The columns are metric, class, subgroup, direction ("at least" or "at most"), bound,
        estimate, guessing, n_samples, cap, says_nothing, required, met and shown_to_fail. A value
        that does not apply is missing. A `Certificate` has its risk, and then each class's error
        rate. It warns if the certificate fails `verify`.
        """
        if not self.verify():
            warn(ALTERED, UserWarning)
        return as_frame(self._lines())

    def __repr__(self) -> str:
        remark = "" if self.verify() else ", fails verify()"
        return f"<{type(self).__name__}: {one_line(self._headline())}{remark}>"

    _repr_html_ = to_html

    def _whole_report(self) -> Report:
        report = self._report()
        if not self.verify():
            report = replace(
                report,
                statement=f"{ALTERED} It reads: {report.statement}",
                sections=tuple(replace(each, outcomes=()) for each in report.sections),
                verdict=("Altered certificate.",),
                warns=True,
            )
        return replace(
            report,
            sections=(note_section(self), *report.sections),
            audit=(*report.audit, *origin_sections(self)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return write_state({each.name: to_plain(getattr(self, each.name)) for each in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = {name: from_plain(value) for name, value in read_state(state).items()}
        # A field that is not stored has its default, which is an attribute of the class.
        vars(self).update({"_format_version": 1, **stored})

    def _content(self) -> dict[str, Any]:
        """Return all that is stored, but for the digest."""
        version, kind = self._format_version, type(self)
        # An old certificate that was given a later field has been altered, so its digest differs.
        entries = (
            e
            for e in self._ENTRIES
            if e.since <= version or (not e.is_derived and e.value(self) != e.value(kind))
        )
        return {"format": self._FORMAT, "format_version": version, **write_entries(entries, self)}

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Self:
        try:
            version = read_version(document, cls._FORMAT, FORMAT_VERSION)
            entries = [entry for entry in cls._ENTRIES if entry.since <= version]
            found = read_entries([*entries, Entry("digest", TEXT, "_digest")], document)
        except KeyError as error:
            raise ValueError(f'"{error.args[0]}" is missing') from error
        certificate = cls(**found, _format_version=version)
        certificate._check_claims()
        return certificate

    def _is_sealed(self) -> bool:
        try:
            return self._digest == digest(self._content())
        except (ValueError, TypeError, ArithmeticError):
            return False

    def _follows_from_terms(self) -> bool:
        try:
            again = replace(self, **self._evaluated(self.delta))
            pairs = zip(self._bounds(), again._bounds(), strict=True)
            return all(math.isclose(*pair, rel_tol=_RECOMPUTATION_TOLERANCE) for pair in pairs)
        except BAD_TERMS:
            return False


AnyBody = TypeVar("AnyBody", bound=Body)


def read_json(text: str | bytes | bytearray, *kinds: type[AnyBody]) -> AnyBody:
    """Return the certificate that a document holds, which must be of one of these classes."""
    try:
        document = parse(text)
        kind = next((each for each in kinds if document.get("format") == each._FORMAT), kinds[0])
        certificate = kind._from_document(document)
        del document["digest"]
        is_whole = digest(document) == digest(certificate._content())
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read this certificate: {error}.") from error
    # The file repeats some figures for its readers. An edit to one must not be lost on loading.
    return certificate if is_whole else replace(certificate, _digest="altered")


def sealed(certificate: AnyBody) -> AnyBody:
    return replace(certificate, _digest=digest(certificate._content()))


def amended(certificate: AnyBody, **changes: Any) -> AnyBody:
    """Return the certificate with new fields, sealed again only if its seal was unbroken."""
    changed = replace(certificate, **changes)
    return sealed(changed) if certificate._is_sealed() else changed


def charged(certificate: AnyBody, charges: Charges) -> AnyBody:
    """Return the certificate with further choices paid for in every one of its bounds."""

    def pay(held: Claim | tuple[Claim, ...]) -> object:
        return held.charged(charges) if isinstance(held, Claim) else tuple(map(pay, held))

    if not charges:
        return certificate
    claims = {name: pay(getattr(certificate, name)) for name in certificate._CLAIMS}
    return amended(certificate, **claims).with_delta(certificate.delta)


def identified(certificate: AnyBody, model: Any) -> AnyBody:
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
    found = model_fields(model)
    found |= {"model": type(model).__name__, "_fingerprint": fingerprint(model)}
    # The parameters of the fit stand, whatever set_params has done since.
    if not certificate._estimator:
        found |= parameter_fields(final_estimator(model), certificate._seed)
    return sealed(replace(certificate, **found, _versions=versions, _format_version=FORMAT_VERSION))
