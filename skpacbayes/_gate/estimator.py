"""What every estimator that certifies its own fit shares."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._certificate.access import with_origin
from .._certificate.body import Body, charged, identified
from .._certificate.certificate import Certificate
from .._core.assumptions import GIVEN_FOLD, KNOWN_LABELS, NO_LEAK, Assumptions, sampling
from .._core.fixed_model import FitRecord, record_of
from .._core.responses import Responses
from .._core.sides import Side
from .._printing import rounded, rounded_up
from .._rows.dataset import Dataset
from .._storage.fingerprint import Fingerprinted
from .._storage.masks import recalled_mask, stored_mask
from .._storage.pickling import Stored
from .._storage.released.estimators import open_certificate
from .._storage.step_state import is_ours
from .._typing import Array, Column
from .verdict import Verdict, WithheldError, explained

Issued = TypeVar("Issued", bound=Body)
_CERTIFIED_METHODS = ("predict", "predict_interval", "predict_set", "answers")
_OWN_PREDICT = (
    "is a subclass with its own predict, which the bound is not about. Put it inside a "
    "CertifiedClassifier or a CertifiedRegressor."
)


class Gated(Stored, BaseEstimator, Fingerprinted, Generic[Issued]):
    """An estimator whose certificate can be read only if the gate had no doubt of its fit."""

    # A certificate that ignored the groups would be false, so routing delivers them unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _PLAIN: ClassVar[dict[str, type]] = {"_verdict_": Verdict}

    _certificate_: Issued
    _verdict_: Verdict

    @property
    def certificate_(self) -> Issued:
        """The bound with its terms, charges and assumptions."""
        check_is_fitted(self)
        if doubts := verdict_of(self).doubts:
            raise WithheldError(explained(doubts))
        return self._certificate_

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        open_certificate(self.__dict__)


class CertifiedEstimator(Gated[Certificate]):
    _PLAIN: ClassVar[dict[str, type]] = {**Gated._PLAIN, "_record_": FitRecord}
    _IS_LINEAR: ClassVar[bool] = False

    random_state: Any
    _record_: FitRecord

    @property
    def generalisation_bound_(self) -> float:
        """The certified risk of ``predict``."""
        return self.certificate_.bound

    @property
    def generalization_bound_(self) -> float:
        """The same as ``generalisation_bound_``."""
        return self.generalisation_bound_

    @property
    def certified_rows_(self) -> Array:
        """The mask of the rows behind the bound."""
        check_is_fitted(self)
        if unjudged_certificate(self) is None:
            raise WithheldError(explained(self._verdict_.doubts))
        if self._record_.sketch is None:
            raise AttributeError(
                "This model was stored by a release that did not keep certified_rows_. Refit it."
            )
        return recalled_mask(self._record_.certified_rows, self._record_.sketch["n_rows"])

    def _for_point_mass(self) -> list[str]:
        """Return the settings with which it would ship one fixed model, if it does not."""
        return []

    @abstractmethod
    def _responses(self, X: Column, y: Column) -> Responses:
        """Return what it makes of rows, as they reach it."""

    @abstractmethod
    def _sketched(self, X: Column, y: Column) -> tuple[Column, Column]:
        """Return rows and targets as the numbers that its record's sketch was made of."""


def verdict_of(model: Any) -> Verdict:
    """Return what the gate made of a fit. One from before there was a gate has no doubt."""
    return getattr(model, "__dict__", {}).get("_verdict_", Verdict())


def unjudged_certificate(model: Gated[Issued]) -> Issued | None:
    """Return any certificate, though it be withheld. The caller answers for `verdict_of` it."""
    return vars(model).get("_certificate_")


def is_own_estimator(model: Any) -> bool:
    """Say whether this is exactly one of our estimators. A subclass may do anything at all."""
    return isinstance(model, CertifiedEstimator) and is_ours(model)


def is_linear(model: Any) -> bool:
    return is_own_estimator(model) and model._IS_LINEAR


def point_mass_advice(estimator: CertifiedEstimator) -> str:
    changes = ", ".join(estimator._for_point_mass())
    return f"Fit the estimator with {changes}, so that one fixed model ships."


@contextmanager
def unfitted_on_failure(estimator: BaseEstimator) -> Iterator[None]:
    def forget() -> None:
        for name in [*vars(estimator)]:
            if name.endswith("_") and not name.endswith("__"):
                delattr(estimator, name)

    forget()
    try:
        yield
    except BaseException:
        forget()
        raise


def adopt_verdict(estimator: CertifiedEstimator, verdict: Verdict) -> None:
    """Mark an estimator as fitted with no certificate, for the reason that the verdict gives."""
    assert verdict.doubts
    estimator._verdict_ = verdict


def adopt_certificate(estimator: Gated[Issued], certificate: Issued, verdict: Verdict) -> None:
    """Give a fitted estimator its certificate, which pays for the choices around the fit."""
    kinds = type(estimator).__mro__
    owners = (next((k for k in kinds if name in vars(k)), Gated) for name in _CERTIFIED_METHODS)
    if not all(owner.__module__.startswith("skpacbayes.") for owner in owners):
        verdict = replace(verdict, doubts=(*verdict.doubts, (kinds[0].__name__, _OWN_PREDICT)))
    if record := record_of(estimator):
        certificate = replace(certificate, assumptions=tuple(record.assumptions.values()))
        certificate = charged(certificate, verdict.charges)
    estimator._verdict_, estimator._certificate_ = verdict, identified(certificate, estimator)


def recorded_rows(data: Dataset, side: Side, assumed: Assumptions) -> dict[str, Any]:
    """Return what a fit's record says of the rows, and all that the fit assumes of them."""
    labels = {} if data.classes is None else KNOWN_LABELS
    fold = {} if data.outside_fold is None else GIVEN_FOLD
    mask = stored_mask(side)
    rows = {"sketch": data.sketch, "certified_rows": mask, "groups_digest": data.groups_digest}
    return rows | {"assumptions": sampling(data.groups) | labels | assumed | NO_LEAK | fold}


def with_rows(certificate: Certificate, data: Dataset, side: Side, **origin: Any) -> Certificate:
    """Return a fit's certificate with what it says of the rows."""
    origin |= {"n_rows": len(data), "n_certified_rows": side.certified.n_rows}
    grouped = data.groups is not None
    return with_origin(certificate, grouped=grouped, data_fingerprint=data.fingerprint, **origin)


def verdict_on_bound(certificate: Certificate) -> str | None:
    """Return what is wrong with a bound that does not show that the model beats guessing."""
    bound = rounded_up(certificate.bound)
    if certificate.is_vacuous:
        return f"The bound, {bound}, is vacuous: no risk can be larger."
    if certificate.bound >= certificate.constant_risk:
        return (
            f"The bound, {bound}, is true but no better than guessing: the best constant "
            f"prediction scores {rounded(certificate.constant_risk)}."
        )
    return None
